"""Replays each agent's requests under its plan, and adds up its bill and the change."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from prefix_snapshot._audit.audited_request import AuditedRequest
from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.counts import Counts, add_by_key
from prefix_snapshot._plan.agents import AgentFinder
from prefix_snapshot._plan.rewriting import PlanReplay, RequestRewriter
from prefix_snapshot._plan.search import AgentPlan
from prefix_snapshot._replay.accounting import ReplayedRequest, compare_replays, is_reproduced
from prefix_snapshot._report.audit.model import Tariff


class AgentCounts(Counts):
    requests: int = 0
    observed: int = 0
    reproduced: int = 0


@dataclass(slots=True)
class AgentTotals:
    """Everything is by the agent's number. None stands for the requests of no known agent."""

    counts: defaultdict[int | None, AgentCounts] = field(default_factory=lambda: defaultdict(AgentCounts))
    bills: defaultdict[tuple[int | None, Tariff], Bill] = field(default_factory=lambda: defaultdict(Bill))
    changes: defaultdict[tuple[int | None, Tariff], Bill] = field(default_factory=lambda: defaultdict(Bill))
    stored_as: dict[int | None, str] = field(default_factory=dict)
    """The hash of the first stored prefix that the agent sent."""

    def merge(self, later: "AgentTotals") -> None:
        add_by_key(self.counts, later.counts)
        add_by_key(self.bills, later.bills)
        add_by_key(self.changes, later.changes)
        self.stored_as = later.stored_as | self.stored_as


class AgentReplays:
    """Like the cache, it has to see the warm-up traffic too."""

    def __init__(self, plans: Sequence[AgentPlan], horizon: float, lifetime: float | None) -> None:
        self._finder = AgentFinder([plan.template for plan in plans])
        self._plans = plans
        self._replays = {
            number: (RequestRewriter(plan.steps), PlanReplay(horizon, lifetime))
            for number, plan in enumerate(plans)
            if plan.steps
        }

    def add(self, audited: AuditedRequest, totals: AgentTotals | None, stored_as: str | None) -> None:
        """`totals` is None for warm-up traffic."""
        request, account = audited.request, audited.account
        number = self._finder.find(request.shared.prompt)
        repaired, exchange = None, audited.entry.exchange
        if number is not None and number in self._replays:
            rewriter, replay = self._replays[number]
            repaired = replay.send(exchange, request, rewriter.rewrite(exchange, request))
        if totals is None:
            return
        counts = totals.counts[number]
        counts.requests += 1
        counts.observed += account.is_observed
        counts.reproduced += account.is_observed and is_reproduced(account)
        totals.bills[number, audited.tariff].add(account.bill)
        if stored_as:
            totals.stored_as.setdefault(number, stored_as)
        if repaired and number is not None:
            as_sent = ReplayedRequest(request.predicted, request.long_write)
            totals.changes[number, audited.tariff].add(
                compare_replays(request, account, as_sent, repaired, self._plans[number].message_density)
            )

    def forget(self, latest: AuditedRequest, before: float) -> None:
        for rewriter, replay in self._replays.values():
            rewriter.forget(before)
            replay.forget(latest.request, before)
