"""A rule's id, severity and texts."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from prefix_snapshot._core.finding import Finding, Severity
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext

ANTHROPIC = "https://platform.claude.com/docs/en/build-with-claude/prompt-caching"
OPENAI = "https://developers.openai.com/api/docs/guides/prompt-caching"
DECLARE = "If it is deliberate, declare it with @pytest.mark.prefix_invalidation(reason=...)."


def per_model(request: SimulatedRequest, finding: Finding) -> Hashable:
    return request.shared_prompt.model


def per_prefix(request: SimulatedRequest, finding: Finding) -> Hashable:
    return request.static.key


def per_conversation(request: SimulatedRequest, finding: Finding) -> Hashable:
    return request.conversation


def per_path(request: SimulatedRequest, finding: Finding) -> Hashable:
    return finding.path


@dataclass(frozen=True, eq=False)
class Rule:
    id: str
    severity: Severity
    when: str
    why: str
    fix: str
    references: tuple[str, ...] = (ANTHROPIC, OPENAI)
    subject: Callable[[SimulatedRequest, Finding], Hashable] = per_model
    """Findings with the same subject, such as one conversation, are reported once, with a count."""
    needs_markers: bool = False
    """Whether the rule stays silent on a request whose markers are unknown."""
    order: int = 0
    """The rule's place among the checks of one trigger."""
    advice: Callable[[SimulatedRequest, RuleContext], str] | None = None
    """Returns a fix that depends on all requests so far, in place of `fix`."""

    def finding(self, message: str, **details: Any) -> Finding:
        defaults: dict[str, Any] = {"severity": self.severity, "fix": self.fix}
        return Finding(self.id, message=message, **(defaults | details))
