"""Counts repeated findings, so that one cause is reported once however many requests show it."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.prefix import text_digest
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.catalog import RULES
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._text.difference import LIVE_CAUSES


class FindingCounter:
    def __init__(self, source: str, start: "FindingCounter | None" = None) -> None:
        self._source = source
        self._first: dict[Hashable, tuple[Finding, SimulatedRequest | None]] = start._first.copy() if start else {}
        self._repeats: Counter[Hashable] = start._repeats.copy() if start else Counter()

    def count(self, finding: Finding, request: SimulatedRequest | None) -> Finding | None:
        """Count a finding. If it is the first of its cause, return it with its source and request filled in."""
        key = finding.rule, finding.severity, request and RULES[finding.rule].subject(request, finding)
        if key in self._first:
            self._repeats[key] += 1
            return None
        finding = replace(
            finding,
            source=self._source,
            request=request.number if request else None,
            group=text_digest(finding.group) if finding.group else group_key(finding),
        )
        self._first[key] = finding, request
        return finding

    def has(self, rule: Rule, subject: Hashable) -> bool:
        return (rule.id, rule.severity, subject) in self._first

    def list_causes(self) -> Iterator[tuple[Finding, SimulatedRequest | None, int]]:
        """Return each cause's first finding, that finding's request, and how many more findings the cause had."""
        return ((finding, request, self._repeats[key]) for key, (finding, request) in self._first.items())


def group_key(finding: Finding) -> str:
    """Return a key that is equal for the findings of different tests that one edit would fix."""
    alike = finding.cause in LIVE_CAUSES or finding.rule == "prefix-fragmented"
    where = (
        (finding.path, finding.line) if finding.excerpt else finding.message if finding.severity == "error" else None
    )
    return text_digest(repr((finding.model, finding.cause, where, None if alike else finding.excerpt)))
