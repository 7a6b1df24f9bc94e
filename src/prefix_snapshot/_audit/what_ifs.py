"""Adds up how each scenario would change the bill."""

from collections import defaultdict
from dataclasses import dataclass, field

from prefix_snapshot._audit.audited_request import AuditedRequest, AuditedUsage
from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.counts import add_by_key
from prefix_snapshot._replay.accounting import compare_bills, compare_lifetimes
from prefix_snapshot._replay.scenarios import list_scenarios
from prefix_snapshot._report.audit.model import Tariff


@dataclass(slots=True)
class WhatIfTotals:
    horizon: float
    changes: defaultdict[tuple[str, Tariff], Bill] = field(default_factory=lambda: defaultdict(Bill))
    """By scenario and tariff. A scenario that applies to a model and changes nothing has an empty bill here."""

    def add(self, batch: list[AuditedRequest]) -> None:
        replayed = [audited for audited in batch if audited.request.timing.is_logged and audited.request.breakpoints]
        for tariff, policy in {(audited.tariff, audited.request.shared.prompt.policy) for audited in replayed}:
            for scenario in list_scenarios(self.horizon):
                if scenario.applies_to(policy):
                    self.changes.setdefault((scenario.name, tariff), Bill())
        for audited in replayed:
            for replay in audited.request.replays:
                self.changes[replay.scenario, audited.tariff].add(
                    compare_bills(audited.request, audited.account, replay)
                )

    def add_usage(self, batch: list[AuditedUsage]) -> None:
        scenarios = [scenario for scenario in list_scenarios(self.horizon) if scenario.ttl]
        # Without its conversation, a call's dearer writes would count, and not the reads that they bring.
        for audited in (each for each in batch if each.call.time is not None and each.entry.exchange.conversation):
            for scenario in scenarios:
                if scenario.applies_to(audited.call.policy):
                    change = compare_lifetimes(audited.call, audited.parent, audited.account, scenario.ttl)
                    self.changes[scenario.name, audited.tariff].add(change)

    def merge(self, later: "WhatIfTotals") -> None:
        add_by_key(self.changes, later.changes)
