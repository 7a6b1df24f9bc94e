"""What a rule is."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from prefix_snapshot._core.finding import Finding, Severity
from prefix_snapshot._replay.request import SimulatedRequest

ANTHROPIC = "https://platform.claude.com/docs/en/build-with-claude/prompt-caching"
OPENAI = "https://developers.openai.com/api/docs/guides/prompt-caching"
DECLARE = "If it is deliberate, declare it with @pytest.mark.prefix_invalidation(reason=...)."

Check = TypeVar("Check", bound=Callable[..., Iterable[Any]])
Trigger = Literal["head", "opener", "uncached", "unread", "miss", "prefix", "departure", "break", "end"]
"""When a check runs. It takes the step and the `Context`, unless said otherwise.

- head: each request, but for one that only adds messages to a request on which these checks were silent
- opener: a conversation's first request
- uncached: a request with a good deal of text that is neither read nor written
- unread: a request whose usage shows no read
- miss: a request with no break that time or a partition kept from an entry
- prefix: the first use of a static prefix. Takes the `Use`, those that resemble it, and `Context.appears_in_source`
- departure, break: a request that does not read all that its parent cached. Takes the `Pair`. Breaks are looked for
  only if the history did not depart to another model or agent
- end: once, with all the steps in place of one. Yields a step with each finding
"""


def per_model(request: SimulatedRequest, found: Finding) -> Hashable:
    return request.shared_prompt.model


def per_prefix(request: SimulatedRequest, found: Finding) -> Hashable:
    return request.static.key


def per_conversation(request: SimulatedRequest, found: Finding) -> Hashable:
    return request.conversation


def per_path(request: SimulatedRequest, found: Finding) -> Hashable:
    return found.path


@dataclass(frozen=True, eq=False)
class Rule:
    id: str
    severity: Severity
    when: str
    why: str
    fix: str
    references: tuple[str, ...] = (ANTHROPIC, OPENAI)
    subject: Callable[[SimulatedRequest, Finding], Hashable] = per_model
    """Findings with one subject are reported once, with a count."""
    needs_markers: bool = False
    """Whether it stays silent on a request whose markers are unknown."""
    order: int = 0
    """Among the checks of one occasion. The first error names a break."""
    advice: Callable[..., str] | None = None
    """A fix that depends on the whole traffic. Takes the step and the `Context`."""
    checks: dict[Trigger, Callable[..., Iterable[Any]]] = field(default_factory=dict)

    def on(self, occasion: Trigger) -> Callable[[Check], Check]:
        def register(check: Check) -> Check:
            self.checks[occasion] = check
            return check

        return register

    def finding(self, message: str, **details: Any) -> Finding:
        defaults: dict[str, Any] = {"severity": self.severity, "fix": self.fix}
        return Finding(self.id, message=message, **(defaults | details))
