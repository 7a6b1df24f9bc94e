"""Adds up losses by their cause, and words each cause and its examples."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

from prefix_snapshot._audit.audited_request import AuditedRequest
from prefix_snapshot._audit.deploys import PrefixChange, PrefixChanges
from prefix_snapshot._audit.losses import MAX_EXAMPLES, Example, Losses
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.accounting import UNEXPLAINED, Loss
from prefix_snapshot._rules.catalog import RULES
from prefix_snapshot._rules.rule import DECLARE, Rule
from prefix_snapshot._text import format_duration

DEPLOY = "deploy"
_RULE_BY_CAUSE = {"concurrent": "concurrent-writes", "expired": "entry-expired", "partitioned": "cache-partitioned"}
_CAUSES_WITHOUT_RULE = {
    DEPLOY: (
        "From one moment on, a static prefix gave way to a nearly equal one.",
        "Let open conversations end on the prompt that they began with, and ship prompt changes together.",
    ),
    UNEXPLAINED: (
        "The cache model predicts a read, and the usage shows less than half of it.",
        "A few are the provider's own evictions, and a cache without markers promises no read: try --ttl 5m.\n"
        "If they are many, see whether a gateway drops markers, rewrites the prompt, or uses several accounts.",
    ),
}


@dataclass(slots=True)
class LossTotals:
    prefix_changes: PrefixChanges
    """Holds the losses of requests that changed their static prefix. Only the whole log shows which were deploys."""
    by_cause: defaultdict[str, Losses] = field(default_factory=lambda: defaultdict(Losses))

    def add(self, batch: list[AuditedRequest]) -> None:
        for audited in batch:
            change = audited.prefix_change
            if loss := audited.account.loss:
                losses = (change.losses if change else self.by_cause)[loss.cause]
                losses.requests += 1
                losses.extra_bills[audited.model].add(audited.account.price_as_extra(loss.tokens))
                if len(losses.examples) < MAX_EXAMPLES:
                    example = Example(audited.position, audited.entry.number, _describe_example(audited, loss))
                    losses.merge(Losses(examples=[example]))
            if change:
                self.prefix_changes.add(change)

    def merge(self, later: "LossTotals") -> None:
        for change in later.prefix_changes:
            self.prefix_changes.add(change)
        for cause, losses in later.by_cause.items():
            self.by_cause[cause].merge(losses)

    def has_enough_examples(self, rule: Rule) -> bool:
        return rule.id in self.by_cause and len(self.by_cause[rule.id].examples) == MAX_EXAMPLES

    def charge_to_own_causes(self, change: PrefixChange) -> None:
        """Count the losses of a change that has turned out to be no deploy."""
        for cause, losses in change.losses.items():
            self.by_cause[cause].merge(losses)


def describe_cause(cause: str) -> tuple[str, str]:
    """Return what a cause means, and its fix."""
    if cause in _CAUSES_WITHOUT_RULE:
        return _CAUSES_WITHOUT_RULE[cause]
    rule = RULES[_RULE_BY_CAUSE.get(cause, cause)]
    return rule.when, rule.fix.replace(DECLARE, "").strip()


def _describe_example(audited: AuditedRequest, loss: Loss) -> Finding:
    finding, miss, read = audited.break_finding, audited.request.miss, audited.account.bill.read
    if finding and finding.rule == loss.cause:
        # The engine numbers requests from the start of its window, which means nothing to a reader.
        return replace(finding, message=re.sub(r"\brequest \d+", "the previous request", finding.message), needles=())
    if not miss or loss.cause == UNEXPLAINED:
        message = f"~{read + loss.tokens:,} tokens should be read, and the usage shows {read:,}"
        return Finding(loss.cause, "warning", message)
    idle, lifetime = map(format_duration, (miss.idle, miss.lifetime))
    messages = {
        "concurrent": f"it started {idle} after the last request for the same prefix, before any had an answer",
        "expired": f"its entry lives for {lifetime}, and was last used {idle} earlier",
        "partitioned": f"another host, partition or cache key had used its entry {idle} earlier",
    }
    return Finding(loss.cause, "warning", messages[loss.cause])
