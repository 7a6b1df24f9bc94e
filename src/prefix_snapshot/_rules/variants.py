"""Static prefixes of different conversations that should have been one."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.recipe import Entry, Prefix
from prefix_snapshot._rules.catalog import finding
from prefix_snapshot._text.difference import changed_line, describe, differing_parts
from prefix_snapshot._text.likeness import shared_fraction
from prefix_snapshot._text.live_values import kind_of_change

# Variants come in numbers, so the last few are enough to compare with. It keeps large suites linear.
_NEIGHBOURS = 12
_NEARLY_EQUAL = 0.85
_WORTH_SHARING = 256


class Use(NamedTuple):
    """A request that sent a static prefix."""

    prefix: Prefix
    source: str
    request: int
    provider: str
    wire_format: str


class Variants(NamedTuple):
    finding: Finding
    uses: tuple[Use, Use]


def variants(uses: Iterable[Use], project_holds: Callable[[str], bool]) -> Iterator[Variants]:
    """Takes one use of each distinct prefix."""
    recent: list[Use] = []
    for use in uses:
        others = [other for other in reversed(recent) if _comparable(other.prefix, use.prefix)]
        volatile = (_volatile(other, use, project_holds) for other in others)
        fragmented = (_fragmented(other, use) for other in others if other.wire_format == use.wire_format)
        if found := next(filter(None, volatile), None) or next(filter(None, fragmented), None):
            yield found
        recent = [*recent[-_NEIGHBOURS:], use]


def live_difference(first: Prefix, second: Prefix, project_holds: Callable[[str], bool]) -> str | None:
    """clock, id or path, if nothing else tells two prefixes apart."""
    if not _comparable(first, second) or len(first.entries) != len(second.entries):
        return None
    kinds = []
    for old, new in _differing(first, second):
        before, after = old.text or "", new.text or ""
        if abs(len(before) - len(after)) > 1000 or (len(before) > 1000 and shared_fraction(before, after) < 0.5):
            return None
        kinds.append(kind_of_change(*differing_parts(before, after)))
        # Two lines that are both written out in the project are two prompts, not one template.
        if kinds[-1] is None or all(map(project_holds, (changed_line(before, after), changed_line(after, before)))):
            return None
    return kinds[0] if kinds else None


def _comparable(first: Prefix, second: Prefix) -> bool:
    return first.model == second.model and first.settings == second.settings


def _differing(first: Prefix, second: Prefix) -> list[tuple[Entry, Entry]]:
    return [(old, new) for old, new in zip(first.blocks, second.blocks, strict=False) if old.digest != new.digest]


def _volatile(other: Use, use: Use, project_holds: Callable[[str], bool]) -> Variants | None:
    kind = live_difference(other.prefix, use.prefix, project_holds)
    if kind is None:
        return None
    value = {"clock": "a date or time", "id": "an id", "path": "a path"}[kind]
    message = f"the static prefix differs from that of {_name(other, use)} only by {value}"
    return Variants(finding("volatile-prefix", message, **_details(other, use) | {"cause": kind}), (other, use))


def _fragmented(other: Use, use: Use) -> Variants | None:
    differing = _differing(other.prefix, use.prefix)
    if not differing or _tokens(use.prefix, differing[0][1])[1] < _WORTH_SHARING:
        return None
    # By tier, as many shared tools do not make two different agents one.
    for is_tool in (True, False):
        first, second = (
            "\n".join(entry.text or "" for entry in prefix.blocks if (entry.label == "tool") == is_tool)
            for prefix in (other.prefix, use.prefix)
        )
        if first != second and shared_fraction(first, second) < _NEARLY_EQUAL:
            return None
    message = f"the static prefix is nearly that of {_name(other, use)}, but is cached apart from it"
    return Variants(finding("prefix-fragmented", message, **_details(other, use) | {"recurring": False}), (other, use))


def _name(other: Use, use: Use) -> str:
    return f"request {other.request}" if other.source == use.source else other.source


def _tokens(prefix: Prefix, changed: Entry) -> tuple[int, int]:
    """Those that both variants read from one entry, and the rest."""
    blocks = prefix.blocks
    before = blocks[: next(index for index, entry in enumerate(blocks) if entry is changed)]
    marked = any(entry.markers for entry in blocks)
    while marked and before and not before[-1].markers:
        before.pop()
    kept = sum(entry.tokens for entry in before)
    return kept, sum(entry.tokens for entry in blocks) - kept


def _details(other: Use, use: Use) -> dict[str, Any]:
    old, new = _differing(other.prefix, use.prefix)[0]
    kept, lost = _tokens(use.prefix, new)
    change = describe(old.text, new.text)
    if old.digest in (entry.digest for entry in use.prefix.blocks) and new.digest in (
        entry.digest for entry in other.prefix.blocks
    ):
        change["cause"] = "order"
    return {
        **change,
        "source": use.source,
        "request": use.request,
        "path": new.path,
        "provider": use.provider,
        "model": use.prefix.model,
        "estimated_tokens_kept": kept,
        "estimated_tokens_lost": lost,
        "recurring": True,
    }
