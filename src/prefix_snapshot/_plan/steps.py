"""A step of a plan is one call of a repair in `prefix_snapshot.layout`. A replay makes exactly that call."""

from collections.abc import Callable
from typing import Any, NamedTuple

from prefix_snapshot import layout
from prefix_snapshot._core.exchange import Json

MOVE, SORT, TRIM, MARK = "move-variable-text", "sort-tools", "trim-in-batches", "place-markers"
TTL_1H, TTL_5M = "ttl-1h", "ttl-5m"
_REPAIRS: dict[str, Callable[..., Json]] = {
    TRIM: layout.trim_in_batches,
    MOVE: layout.move_variable_text,
    SORT: layout.sort_tools,
    MARK: layout.place_markers,
    TTL_1H: layout.set_ttl,
    TTL_5M: layout.set_ttl,
}
"""In the order in which they have to be called."""


class Step(NamedTuple):
    change: str
    arguments: tuple[tuple[str, Any], ...] = ()
    summary: str = ""
    """What the step does, with the fixed part of any line that it moves."""
    path: str | None = None

    @property
    def changes_what_is_read(self) -> bool:
        return self.change in (MOVE, TRIM)

    def apply(self, request: Json, **overrides: Any) -> Json:
        return _REPAIRS[self.change](request, **dict(self.arguments) | overrides)

    def format_call(self, *, shows_text: bool = True) -> str:
        def spell(value: object) -> str:
            if not isinstance(value, tuple):
                return repr(value)
            return f"[{', '.join(map(_spell_pattern, value))}]" if shows_text else "[...]"

        arguments = ["request", *(f"{name}={spell(value)}" for name, value in self.arguments)]
        return f"request = layout.{_REPAIRS[self.change].__name__}({', '.join(arguments)})"


Steps = tuple[Step, ...]


def put_in_order(*steps: Step | None) -> Steps:
    return tuple(sorted(filter(None, steps), key=lambda step: [*_REPAIRS].index(step.change)))


def _spell_pattern(pattern: str) -> str:
    return f'r"{pattern}"' if pattern.isprintable() and '"' not in pattern else repr(pattern)
