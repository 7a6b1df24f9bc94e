"""One cause is one finding, however many requests show it."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.recipe import text_digest
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.catalog import RULES
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._text.difference import LIVE_CAUSES


class FindingCounter:
    def __init__(self, source: str, start: "FindingCounter | None" = None) -> None:
        self._source = source
        self._first: dict[Hashable, tuple[Finding, SimulatedRequest | None]] = start._first.copy() if start else {}
        self._repeats: Counter[Hashable] = start._repeats.copy() if start else Counter()

    def count(self, found: Finding, request: SimulatedRequest | None) -> Finding | None:
        """Returns the finding, with its place, if it is the first of its cause."""
        key = found.rule, found.severity, request and RULES[found.rule].subject(request, found)
        if key in self._first:
            self._repeats[key] += 1
            return None
        found = replace(found, source=self._source, request=request.number if request else None, group=group_key(found))
        self._first[key] = found, request
        return found

    def has(self, rule: Rule, subject: Hashable) -> bool:
        return (rule.id, rule.severity, subject) in self._first

    def counted(self) -> Iterator[tuple[Finding, SimulatedRequest | None, int]]:
        """Each cause's first finding, and how many more it had."""
        return ((found, request, self._repeats[key]) for key, (found, request) in self._first.items())


def group_key(found: Finding) -> str:
    """Equal for the findings of different tests that one edit would fix."""
    alike = found.cause in LIVE_CAUSES or found.rule == "prefix-fragmented"
    where = (found.path, found.line) if found.excerpt else found.message if found.severity == "error" else None
    return text_digest(repr((found.model, found.cause, where, None if alike else found.excerpt)))
