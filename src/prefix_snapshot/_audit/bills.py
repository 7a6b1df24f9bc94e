"""Adds up what was billed, by model and by minute. It needs a request's account, and no prompt."""

from collections import defaultdict
from dataclasses import dataclass, field

from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.counts import add_by_key
from prefix_snapshot._replay.accounting import Account
from prefix_snapshot._report.audit.model import Model, Tariff, Traffic


@dataclass(slots=True)
class BillTotals:
    by_tariff: defaultdict[Tariff, Bill] = field(default_factory=lambda: defaultdict(Bill))
    by_minute: defaultdict[tuple[int | None, Model], Traffic] = field(default_factory=lambda: defaultdict(Traffic))
    """By Unix minute and model. The minute is None for requests without a time."""

    def add(self, time: float | None, tariff: Tariff, account: Account, *, has_prompt: bool) -> None:
        bill = account.bill
        self.by_tariff[tariff].add(bill)

        tokens = bill.read + bill.write + bill.uncached
        traffic = self.by_minute[None if time is None else int(time // 60), tariff.model]
        traffic.requests += 1
        traffic.tokens += tokens
        traffic.read += bill.read
        if has_prompt:
            traffic.predicted_tokens += tokens
        elif not account.is_observed:
            traffic.unknown_tokens += tokens
        traffic.predicted_read += account.predicted_read
        traffic.predicted_write += account.predicted_write
        if account.loss:
            traffic.lost += account.loss.tokens
        if account.is_observed:
            traffic.observed_requests += 1
            traffic.observed_tokens += tokens
            traffic.observed_read += bill.read
            traffic.observed_write += bill.write

    def merge(self, later: "BillTotals") -> None:
        add_by_key(self.by_tariff, later.by_tariff)
        add_by_key(self.by_minute, later.by_minute)
