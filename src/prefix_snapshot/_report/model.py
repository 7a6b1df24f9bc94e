"""The data that every report is drawn from."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._core.usage import Usage, total_usage


class BreakpointMark(NamedTuple):
    path: str
    tokens: int
    """Estimated tokens from the start of the prompt through this block."""
    ttl: str


class RequestRow(NamedTuple):
    source: str
    request: int
    conversation: int
    """Both count from 1 within the source."""
    provider: str
    model: str
    predicted: Usage
    observed: Usage | None
    breakpoints: tuple[BreakpointMark, ...]


class Invalidation(NamedTuple):
    reason: str
    subjects: tuple[str, ...]
    """The prefixes that a stored declaration names, or the test that declared a break."""
    date: str | None = None
    """None for a declaration inside a test."""


class StoredPrefix(NamedTuple):
    name: str
    hash: str
    verified: bool


@dataclass(slots=True)
class Report:
    findings: list[Finding] = field(default_factory=list)
    requests: list[RequestRow] = field(default_factory=list)
    invalidations: list[Invalidation] = field(default_factory=list)
    prefixes: list[StoredPrefix] | None = None
    """None where no store takes part, as in `analyze`."""
    notes: list[str] = field(default_factory=list)
    """What limits the result, such as a model whose rules are not known."""
    checks_requests: bool = True
    """False for the gate, which reads the store alone."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Input that was not checked, by reason."""

    @property
    def errors(self) -> int:
        return sum(finding.severity == "error" for finding in self.findings)

    @property
    def predicted(self) -> Usage:
        return total_usage(row.predicted for row in self.requests)

    @property
    def observed(self) -> Usage:
        return total_usage(row.observed for row in self.requests)

    def causes(self) -> list[list[Finding]]:
        """Findings grouped by cause, errors first."""
        groups: dict[object, list[Finding]] = {}
        for finding in sorted(self.findings, key=lambda finding: finding.severity != "error"):
            groups.setdefault((finding.rule, finding.severity, finding.group or id(finding)), []).append(finding)
        return list(groups.values())
