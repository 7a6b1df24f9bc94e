"""The result of a run, from which every report format is rendered.

A *source* is the test or the trace file that sent a request. A *cause* is a group of findings with one origin, such as
one edit that fails many tests.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._core.usage import Usage, total_usage
from prefix_snapshot._report.change_cost import ChangeCost
from prefix_snapshot._report.finding_json import finding_to_dict
from prefix_snapshot._report.ranking import group_by_rule

JSON_FORMAT = 1
"""The format number of the JSON report. Its fields are public: within one number, fields are only ever added."""


class BreakpointMark(NamedTuple):
    """A cache breakpoint in a request."""

    path: str
    tokens: int
    """Estimated tokens from the start of the prompt through this block."""
    ttl: str


class RequestRow(NamedTuple):
    """One request, with the usage that the cache model predicted and the usage that the response reported."""

    source: str
    request: int
    conversation: int
    """`request` and `conversation` count from 1 within the source."""
    provider: str
    model: str
    predicted: Usage
    observed: Usage | None
    breakpoints: tuple[BreakpointMark, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "request": self.request,
            "conversation": self.conversation,
            "provider": self.provider,
            "model": self.model,
            "predicted": self.predicted._asdict(),
            "observed": self.observed and self.observed._asdict(),
            "breakpoints": [
                {"path": mark.path, "estimated_tokens": mark.tokens, "ttl": mark.ttl} for mark in self.breakpoints
            ],
        }


class Invalidation(NamedTuple):
    """A user's declaration that a change breaks the cache on purpose."""

    reason: str
    subjects: tuple[str, ...]
    """The prefixes that a stored declaration names, or the test that declared a break."""
    date: str | None = None
    """None for a declaration inside a test."""
    changes: tuple[Finding, ...] = ()
    """A finding for each changed prefix whose old and new versions are both known."""

    def to_dict(self) -> dict[str, Any]:
        changes = [finding_to_dict(change) for change in self.changes]
        return {"reason": self.reason, "subjects": list(self.subjects), "date": self.date, "changes": changes}


@dataclass(slots=True, frozen=True, order=True)
class StoredPrefix:
    """A prefix in the snapshot store. `verified` says whether this run checked it."""

    name: str
    hash: str
    verified: bool
    tokens: int = 0
    """The estimated size. 0 if the size is not known, as for a prefix that no request sent."""
    approximate: bool = False
    """Whether the prefix was captured before it became an HTTP request, so that its markers or model are unknown."""


class CallSite(NamedTuple):
    """A line of the project that calls an LLM, and the number of requests that it sent in this run."""

    file: str
    line: int
    requests: int


class PromptFile(NamedTuple):
    """A file of the project that holds prompt text."""

    file: str
    guarded: float
    """From 0 to 1: the share of the file's literal text that lies in a stored prefix."""


class Coverage(NamedTuple):
    """How much of the project's LLM calls and prompt text the tests reach."""

    call_sites: list[CallSite]
    prompts: list[PromptFile]
    suggestions: list[str]
    """Lines for `prefix_watch`, best first."""
    config_file: str
    recommended: Sequence[str] = ()
    """The fewest of those lines that guard the most of the project's own prompt text."""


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
    """What the `gate` command compared. Shown instead of a count of requests, since the gate reads only stores."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Input that was not checked, by reason."""
    coverage: Coverage | None = None
    cost: ChangeCost | None = None
    """None where no prefix or breakpoint changed."""
    other_changes: list[str] = field(default_factory=list)
    """What the gate found changed that needs no declaration, such as a setting."""
    required: dict[str, str] = field(default_factory=dict)
    """For each file that `prefix_require` names: why this run does not guard it, or "" if it does."""

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON report as plain data."""
        document: dict[str, Any] = {
            "format": JSON_FORMAT,
            "summary": {
                "errors": self.errors,
                "warnings": len(self.findings) - self.errors,
                "predicted_hit_rate": self.predicted.hit_rate,
                "observed_hit_rate": self.observed.hit_rate,
            },
            "findings": [finding_to_dict(finding) for finding in self.findings],
            "requests": [row.to_dict() for row in self.requests],
            "invalidations": [invalidation.to_dict() for invalidation in self.invalidations],
            "notes": list(self.notes),
            "skipped": dict(self.skipped),
            "cost": self.cost and self.cost.to_dict(),
        }
        if self.other_changes:
            document["other_changes"] = list(self.other_changes)
        if self.required:
            document["required"] = {file: problem or None for file, problem in self.required.items()}
        if self.prefixes is not None:
            document["prefixes"] = [asdict(prefix) for prefix in self.prefixes]
        if self.coverage:
            document["coverage"] = {
                "call_sites": [site._asdict() for site in self.coverage.call_sites],
                "prompts": [prompt._asdict() for prompt in self.coverage.prompts],
                "suggestions": list(self.coverage.suggestions),
                "recommended": list(self.coverage.recommended),
                "config_file": self.coverage.config_file,
            }
        return document

    @property
    def errors(self) -> int:
        return sum(finding.severity == "error" for finding in self.findings)

    @property
    def predicted(self) -> Usage:
        return total_usage(row.predicted for row in self.requests)

    @property
    def observed(self) -> Usage:
        return total_usage(row.observed for row in self.requests)

    def list_causes(self) -> list[list[Finding]]:
        """Return the findings grouped by cause: errors first, then warnings by rule, the most expensive first."""
        return [cause for causes in group_by_rule(self.findings) for cause in causes]
