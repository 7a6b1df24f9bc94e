"""Counts what the log does not tell, so that the report can say which causes it could not find."""

from dataclasses import dataclass, field

from prefix_snapshot._audit.audited_request import AuditedRequest, AuditedUsage
from prefix_snapshot._replay.accounting import hides_markers


@dataclass(slots=True)
class LogGaps:
    without_duration: int = 0
    without_prompt: int = 0
    without_conversation: int = 0
    without_cache_counts: int = 0
    """The last two count only calls without a prompt."""
    with_hidden_markers: int = 0
    without_breakpoint: int = 0
    """Requests that were long enough to cache, and did not ask for it."""
    assumed_rules: dict[str, str] = field(default_factory=dict)
    """For each model that the cache data do not list, whose rules it got."""

    def add(self, batch: list[AuditedRequest]) -> None:
        for audited in batch:
            request, bill, prompt = audited.request, audited.account.bill, audited.request.shared.prompt
            if request.timing.is_logged and audited.entry.exchange.duration is None:
                self.without_duration += 1
            if prompt.approximate and hides_markers(request):
                self.with_hidden_markers += 1
            elif not (request.breakpoints or bill.read or bill.write) and bill.uncached >= prompt.policy.minimum:
                self.without_breakpoint += 1
            if prompt.policy.assumed_rules:
                self.assumed_rules[prompt.model] = prompt.policy.assumed_rules

    def add_usage(self, batch: list[AuditedUsage]) -> None:
        for audited in batch:
            self.without_prompt += 1
            self.without_conversation += not audited.entry.exchange.conversation
            self.without_cache_counts += not audited.account.is_observed

    def merge(self, later: "LogGaps") -> None:
        self.without_prompt += later.without_prompt
        self.without_conversation += later.without_conversation
        self.without_cache_counts += later.without_cache_counts
        self.without_duration += later.without_duration
        self.with_hidden_markers += later.with_hidden_markers
        self.without_breakpoint += later.without_breakpoint
        self.assumed_rules |= later.assumed_rules
