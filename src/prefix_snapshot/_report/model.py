"""The data that every report is drawn from."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._core.usage import Usage, total_usage
from prefix_snapshot._report import json_report
from prefix_snapshot._report.ranking import by_rule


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
    changes: tuple[Finding, ...] = ()
    """The account of each prefix that it changed, where both sides are at hand."""


@dataclass(slots=True, frozen=True, order=True)
class StoredPrefix:
    name: str
    hash: str
    verified: bool
    tokens: int = 0
    """An estimate of its size. 0 if it is not known, as for a prefix that no request sent."""
    approximate: bool = False
    """Whether it was seen above the wire, with its markers or its model unknown."""


class CallSite(NamedTuple):
    file: str
    line: int
    requests: int


class PromptFile(NamedTuple):
    file: str
    guarded: float
    """From 0 to 1: the share of its literal text that lies in a stored prefix."""


class Coverage(NamedTuple):
    call_sites: list[CallSite]
    prompts: list[PromptFile]
    suggestions: list[str]
    """Lines for `prefix_watch`, best first."""
    config_file: str


@dataclass(slots=True)
class Report:
    """The outcome of an analysis. `findings` and `to_dict` are public, and the rest may change."""

    findings: list[Finding] = field(default_factory=list)
    requests: list[RequestRow] = field(default_factory=list)
    invalidations: list[Invalidation] = field(default_factory=list)
    prefixes: list[StoredPrefix] | None = None
    """None where no store takes part, as in `analyze`."""
    notes: list[str] = field(default_factory=list)
    """What limits the result, such as a model whose rules are not known."""
    compared: str = ""
    """What the gate compared. It reads the store alone, and sees no requests."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Input that was not checked, by reason."""
    coverage: Coverage | None = None

    def to_dict(self) -> dict[str, Any]:
        """The JSON report, as plain data."""
        return json_report.document(self)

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
        """Findings grouped by cause: errors first, then warnings by rule, the dearest first."""
        return [cause for causes in by_rule(self.findings) for cause in causes]
