"""Adds up the tokens that were neither read nor lost, by why they were billed in full."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from prefix_snapshot._audit.audited_request import AuditedCall, AuditedRequest, AuditedUsage
from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.counts import add_by_key
from prefix_snapshot._report.audit.model import FIRST_CALLS, NEW_TEXT, Tariff

SENT_AGAIN = "sent again and never cached"
NEVER_READ = "written and never read"
IDLE = "idle past the horizon"
UNKNOWN = "unknown"
_COLD_PREFIX = "cold prefix"
"""Only the whole log shows whether such a prefix was new, had been idle, or was never sent again."""
_ESTIMATE_ERROR = 0.05


@dataclass(slots=True)
class BillParts:
    _bills: defaultdict[tuple[str, Tariff], Bill] = field(default_factory=lambda: defaultdict(Bill))

    def add(self, batch: list[AuditedRequest]) -> None:
        for audited in batch:
            request, account = audited.request, audited.account
            prompt, parent, bill = request.shared.prompt, request.parent, account.bill
            if parent:
                old = min(parent.predicted.total, request.predicted.total)
                is_cached = parent.cached_end == parent.length and not prompt.policy.needs_markers
                part = UNKNOWN if is_cached else SENT_AGAIN
            elif any(block.role == "assistant" for block in prompt.blocks[prompt.messages_start :]):
                old = prompt.tokens_before(prompt.last_message_start)
                part = IDLE if request.cached_end >= prompt.last_message_start else SENT_AGAIN
            else:
                old = prompt.tokens_before(request.static.end if audited.prefix else prompt.messages_start)
                part = _COLD_PREFIX if audited.prefix and audited.prefix_gap is None else SENT_AGAIN
            unread = old * account.scale - bill.read - (account.loss.tokens if account.loss else 0)
            self._add_call(
                audited, part, round(unread) if unread > _ESTIMATE_ERROR * bill.read + prompt.policy.step else 0
            )

    def add_usage(self, batch: list[AuditedUsage]) -> None:
        for audited in batch:
            usage, parent, loss = audited.call.usage, audited.parent, audited.account.loss
            if parent:
                unread = parent.usage.total - usage.read - (loss.tokens if loss else 0)
                self._add_call(audited, UNKNOWN if parent.cached else SENT_AGAIN, max(unread, 0))
            else:
                is_first = audited.entry.exchange.conversation and audited.account.is_observed
                self._add_call(audited, FIRST_CALLS if is_first else UNKNOWN, usage.total)

    def merge(self, later: "BillParts") -> None:
        add_by_key(self._bills, later._bills)

    def settle(self, cold_shares: Mapping[str, float]) -> dict[str, dict[Tariff, Bill]]:
        """Return each part's bills. `cold_shares` says which share of the cold prefixes belongs to which part."""
        parts: defaultdict[str, defaultdict[Tariff, Bill]] = defaultdict(lambda: defaultdict(Bill))
        for (part, tariff), bill in self._bills.items():
            for name, share in cold_shares.items() if part == _COLD_PREFIX else [(part, 1)]:
                tokens = (round(share * count) for count in (bill.write, bill.long_write, bill.uncached))
                # Where a write costs nothing extra, a prefix that is never read again is just new text.
                is_written = name != NEVER_READ or bill.write
                parts[name if is_written else NEW_TEXT][tariff].add(Bill(0, *tokens))
        return {name: dict(bills) for name, bills in parts.items()}

    def _add_call(self, audited: AuditedCall, part: str, old_tokens: int) -> None:
        """In a prompt, the lost tokens come first, then the other old ones, and then the new text."""
        account = audited.account
        bill, lost = account.bill, account.loss.tokens if account.loss else 0
        new = self._bills[NEW_TEXT, audited.tariff]
        new.write += bill.write
        new.long_write += bill.long_write
        new.uncached += bill.uncached
        if lost or old_tokens:
            both = account.price_as_extra(min(lost + old_tokens, bill.write + bill.uncached))
            as_lost = account.price_as_extra(lost)
            new.add(Bill(0, -both.write, -both.long_write, -both.uncached))
            old = Bill(
                0, both.write - as_lost.write, both.long_write - as_lost.long_write, both.uncached - as_lost.uncached
            )
            self._bills[part, audited.tariff].add(old)
