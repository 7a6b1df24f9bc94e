"""What a check may consult besides the request."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from prefix_snapshot._prefix.prefix import LocalValue
from prefix_snapshot._prefix.recipe import Recipe
from prefix_snapshot._prefix.static import Boundaries
from prefix_snapshot._replay.request import SimulatedRequest

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class RuleContext:
    boundaries: Boundaries
    recipe: Recipe
    dynamic_budget: int
    appears_in_source: Callable[[str], bool]
    """Whether a text is written out in one of the project's files."""
    requests: list[SimulatedRequest]
    """All requests of the test or trace so far."""
    _memories: dict[type[Any], Any] = field(default_factory=dict)

    def is_spelled_out(self, value: str) -> bool:
        """Whether a file of the project or of an imported package holds a value, such as an id in an example."""
        finder = self.recipe.finder
        return bool(finder and finder.list_spelled_out(value, [LocalValue(0, len(value), "id", "")]))

    def memory(self, kind: type[T]) -> T:
        """Return the one instance of a rule's own class, which lasts for a whole test or trace."""
        if kind not in self._memories:
            self._memories[kind] = kind()
        return self._memories[kind]  # type: ignore[no-any-return]
