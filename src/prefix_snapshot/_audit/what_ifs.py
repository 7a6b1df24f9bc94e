"""Adds up how each scenario would change the bill."""

from collections import defaultdict
from dataclasses import dataclass, field

from prefix_snapshot._audit.audited_request import AuditedRequest
from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.counts import add_by_key
from prefix_snapshot._replay.accounting import compare_bills
from prefix_snapshot._replay.scenarios import list_scenarios
from prefix_snapshot._report.audit.model import Model


@dataclass(slots=True)
class WhatIfTotals:
    horizon: float
    changes: defaultdict[tuple[str, Model], Bill] = field(default_factory=lambda: defaultdict(Bill))
    """By scenario and model. A scenario that applies to a model and changes nothing has an empty bill here."""

    def add(self, batch: list[AuditedRequest]) -> None:
        replayed = [audited for audited in batch if audited.request.timing.is_logged and audited.request.breakpoints]
        for model, policy in {(audited.model, audited.request.shared.prompt.policy) for audited in replayed}:
            for scenario in list_scenarios(self.horizon):
                if scenario.applies_to(policy):
                    self.changes.setdefault((scenario.name, model), Bill())
        for audited in replayed:
            for replay in audited.request.replays:
                self.changes[replay.scenario, audited.model].add(
                    compare_bills(audited.request, audited.account, replay)
                )

    def merge(self, later: "WhatIfTotals") -> None:
        add_by_key(self.changes, later.changes)
