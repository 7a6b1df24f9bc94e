"""Adds up losses by their cause, and words each cause and its examples."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from prefix_snapshot._audit.audited_request import AuditedRequest, AuditedUsage
from prefix_snapshot._audit.deploys import PrefixChange, PrefixChanges
from prefix_snapshot._audit.losses import MAX_EXAMPLES, Example, Losses, RankedMiss
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.accounting import UNEXPLAINED, Loss
from prefix_snapshot._replay.usage_calls import UsageCall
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
}
_MAX_DEAREST = 5
_UNEXPLAINED_MEANING = "A read was due, and the usage shows much less."
_ADVICE_BY_EVIDENCE = {
    "no prompt": "The log has no prompts, so it cannot show what changed. Record them, and audit that trace:\n"
    "prefix-snapshot run --trace trace.jsonl -- YOUR_COMMAND",
    "idle": "Most came after ten idle minutes or more, by when this cache may have evicted the entry.\n"
    'Ask for a longer retention if the provider has one, such as "prompt_cache_retention": "24h".',
    "best effort": "This cache promises no read, and each machine has its own.\n"
    "Send one prompt_cache_key for all who share a prefix, or an explicit marker where the host takes one.",
    "nothing cached": "These requests wrote nothing either, so their markers did not reach the provider.\n"
    "See whether a gateway or a framework drops them.",
    "rewritten": "These requests wrote their prompt again. A few are the provider's own evictions.\n"
    "If they are many, see whether a gateway changes the prompt, or spreads requests over several accounts.",
}


@dataclass(slots=True)
class LossTotals:
    prefix_changes: PrefixChanges
    """Holds the losses of requests that changed their static prefix. Only the whole log shows which were deploys."""
    by_cause: defaultdict[str, Losses] = field(default_factory=lambda: defaultdict(Losses))
    dearest: list[RankedMiss] = field(default_factory=list)

    def add(self, batch: Sequence[AuditedRequest | AuditedUsage]) -> None:
        for audited in batch:
            change = audited.prefix_change if isinstance(audited, AuditedRequest) else None
            if loss := audited.account.loss:
                self._add_loss(audited, loss, (change.losses if change else self.by_cause)[loss.cause])
            if change:
                self.prefix_changes.add(change)

    def _add_loss(self, audited: AuditedRequest | AuditedUsage, loss: Loss, losses: Losses) -> None:
        extra_bill, prices = audited.account.price_as_extra(loss.tokens), audited.tariff.prices
        losses.requests += 1
        losses.extra_bills[audited.tariff].add(extra_bill)
        losses.evidence[loss.evidence] += loss.tokens
        dollars = prices and round(extra_bill.dollars(prices), 8)
        miss = RankedMiss((-(dollars or 0), -loss.tokens), audited.position, audited.entry.number, loss.cause, dollars)
        self._keep_dearest([miss])
        if len(losses.examples) < MAX_EXAMPLES:
            example = Example(audited.position, audited.entry.number, _describe_example(audited, loss))
            losses.merge(Losses(examples=[example]))

    def _keep_dearest(self, misses: list[RankedMiss]) -> None:
        self.dearest = sorted([*self.dearest, *misses], key=lambda miss: miss[:2])[:_MAX_DEAREST]

    def merge(self, later: "LossTotals") -> None:
        for change in later.prefix_changes:
            self.prefix_changes.add(change)
        for cause, losses in later.by_cause.items():
            self.by_cause[cause].merge(losses)
        self._keep_dearest(later.dearest)

    def has_enough_examples(self, rule: Rule) -> bool:
        return rule.id in self.by_cause and len(self.by_cause[rule.id].examples) == MAX_EXAMPLES

    def charge_to_own_causes(self, change: PrefixChange) -> None:
        """Count the losses of a change that has turned out to be no deploy."""
        for cause, losses in change.losses.items():
            self.by_cause[cause].merge(losses)


def describe_cause(cause: str, losses: Losses) -> tuple[str, str]:
    """Return what a cause means, and its fix."""
    if cause == UNEXPLAINED:
        return _UNEXPLAINED_MEANING, _ADVICE_BY_EVIDENCE[max(sorted(losses.evidence), key=losses.evidence.__getitem__)]
    if cause in _CAUSES_WITHOUT_RULE:
        return _CAUSES_WITHOUT_RULE[cause]
    rule = RULES[_RULE_BY_CAUSE.get(cause, cause)]
    return rule.when, rule.fix.replace(DECLARE, "").strip()


def _describe_usage_loss(call: UsageCall, parent: UsageCall, loss: Loss) -> str:
    read = f"it read {call.usage.read:,} of the {parent.cached:,} tokens that the call before had cached"
    if loss.cause == "model-changed":
        return f"{read}, " + (
            f"on {parent.model} and not {call.model}" if call.model != parent.model else "on another host"
        )
    if call.time is None or parent.time is None:
        return read
    lives = f", for {format_duration(parent.lifetime)}" if loss.cause == "expired" else ""
    return f"{read} {format_duration(call.time - parent.time)} earlier{lives}"


def _describe_example(audited: AuditedRequest | AuditedUsage, loss: Loss) -> Finding:
    reply = audited.call.reply if isinstance(audited, AuditedUsage) else audited.request.reply
    if loss.evidence == "provider":
        return Finding(loss.cause, "warning", f"the provider gives the reason {reply.miss_reason}")
    if isinstance(audited, AuditedUsage):
        assert audited.parent
        return Finding(loss.cause, "warning", _describe_usage_loss(audited.call, audited.parent, loss))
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
