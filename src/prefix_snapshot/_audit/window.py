"""Audits one span of a log's time. Earlier traffic warms up the cache, and is not counted."""

from dataclasses import dataclass, field
from math import inf

from prefix_snapshot._analysis.engine import AnalysisContext, Engine
from prefix_snapshot._audit.agent_totals import AgentReplays, AgentTotals
from prefix_snapshot._audit.audited_request import AuditedRequest, AuditedUsage
from prefix_snapshot._audit.bill_parts import BillParts
from prefix_snapshot._audit.bills import BillTotals
from prefix_snapshot._audit.causes import LossTotals
from prefix_snapshot._audit.deploys import PrefixChanges
from prefix_snapshot._audit.log_gaps import LogGaps
from prefix_snapshot._audit.prefix_tracker import PrefixHistory, PrefixTracker
from prefix_snapshot._audit.prefixes import PrefixTotals
from prefix_snapshot._audit.settings import AuditSettings
from prefix_snapshot._audit.traffic_shapes import TrafficShapes
from prefix_snapshot._audit.what_ifs import WhatIfTotals
from prefix_snapshot._logs.chunks import FileChunk, OnProgress
from prefix_snapshot._logs.ordering import PlacedEntry
from prefix_snapshot._logs.skipped import FAILED
from prefix_snapshot._logs.stream import WHOLE_LOG, LeftOut, LogStream, TimeSpan, collect_garbage_rarely
from prefix_snapshot._providers.parsing import UnreadableRequest
from prefix_snapshot._replay.accounting import settle_account, settle_usage_call
from prefix_snapshot._replay.prices import prices_for
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._replay.usage_calls import UsageLinker
from prefix_snapshot._report.audit.model import Tariff
from prefix_snapshot._rules.breaks import find_breaks


@dataclass(frozen=True, slots=True)
class Window:
    settings: AuditSettings
    chunks: list[FileChunk]
    span: TimeSpan = WHOLE_LOG


@dataclass(slots=True)
class AuditTotals:
    """The consumers of a window's requests. Merging the windows in order gives the totals of the whole log."""

    losses: LossTotals
    what_ifs: WhatIfTotals
    left_out: LeftOut
    bills: BillTotals = field(default_factory=BillTotals)
    prefixes: PrefixTotals = field(default_factory=PrefixTotals)
    gaps: LogGaps = field(default_factory=LogGaps)
    parts: BillParts = field(default_factory=BillParts)
    agents: AgentTotals = field(default_factory=AgentTotals)
    shapes: TrafficShapes = field(default_factory=TrafficShapes)

    def add(self, batch: list[AuditedRequest], settings: AuditSettings) -> None:
        for audited in batch:
            self.bills.add(audited.entry.exchange.time, audited.tariff, audited.account, has_prompt=True)
        self.losses.add(batch)
        self.what_ifs.add(batch)
        self.prefixes.add(batch, settings)
        self.gaps.add(batch)
        self.parts.add(batch)
        if settings.saves_traffic:
            self.shapes.add(batch, self.prefixes)

    def add_usage(self, batch: list[AuditedUsage]) -> None:
        for audited in batch:
            self.bills.add(audited.call.time, audited.tariff, audited.account, has_prompt=False)
        self.losses.add(batch)
        self.what_ifs.add_usage(batch)
        self.gaps.add_usage(batch)
        self.parts.add_usage(batch)

    def merge(self, later: "AuditTotals") -> None:
        self.bills.merge(later.bills)
        self.losses.merge(later.losses)
        self.what_ifs.merge(later.what_ifs)
        self.prefixes.merge(later.prefixes)
        self.gaps.merge(later.gaps)
        self.parts.merge(later.parts)
        self.agents.merge(later.agents)
        self.shapes.merge(later.shapes)
        self.left_out.merge(later.left_out)


@collect_garbage_rarely()
def audit_window(window: Window, on_progress: OnProgress) -> AuditTotals:
    settings, horizon, start = window.settings, window.settings.horizon, window.span.start
    stream = LogStream(window.chunks, on_progress, horizon, window.span)
    engine = Engine(context=AnalysisContext(settings.config), horizon=horizon, lifetime=settings.lifetime)
    tracker = PrefixTracker(engine.context.recipe, horizon)
    totals = AuditTotals(LossTotals(PrefixChanges(horizon)), WhatIfTotals(horizon), stream.left_out)
    usage_linker = UsageLinker(settings.lifetime)
    replays = AgentReplays(settings.plans, horizon, settings.lifetime) if settings.plans else None
    forget_at = -inf

    for batch in stream.read_batches():
        with_prompts, usages = [], []
        for position, entry in batch:
            if entry.exchange.is_refused:
                stream.skip(position, FAILED)
            elif entry.exchange.model is None:
                with_prompts.append((position, entry))
            else:
                usages.append(_audit_usage((position, entry), usage_linker))
        totals.add_usage([audited for audited in usages if audited.position.time >= start])
        outcomes = engine.simulate_all([entry.exchange for _, entry in with_prompts])
        simulated: list[tuple[PlacedEntry, SimulatedRequest]] = []
        for placed, outcome in zip(with_prompts, outcomes, strict=True):
            if isinstance(outcome, UnreadableRequest) or not outcome:
                stream.skip_without_prompt(*placed)
                continue
            for request in outcome:
                simulated.append((placed, request))
        histories = [tracker.follow(request, placed[0]) for placed, request in simulated]
        audited = [
            _audit_request(placed, request, history, totals.losses)
            for (placed, request), history in zip(simulated, histories, strict=True)
            if placed[0].time >= start or replays
        ]
        totals.add([each for each in audited if each.position.time >= start], settings)
        if replays:
            _replay_plans(audited, replays, totals, start)
        for _, request in simulated:
            if request.parent:
                request.parent.share_prompt_with(request)
        if (now := batch[-1][0].time) > forget_at:
            forget_at = now + horizon / 4
            tracker.forget(now - horizon)
            if replays and audited:
                replays.forget(audited[-1], now - horizon)
            for isolated in totals.losses.prefix_changes.pop_isolated(start, now):
                totals.losses.charge_to_own_causes(isolated)
            totals.prefixes.unlist_rare(now - horizon, totals.losses.prefix_changes.list_hashes())
    return totals


def _audit_request(
    placed: PlacedEntry, request: SimulatedRequest, history: PrefixHistory, losses: LossTotals
) -> AuditedRequest:
    breaks = find_breaks(request, losses.has_enough_examples)
    last_break, prompt = breaks[-1] if breaks else None, request.shared.prompt
    account = settle_account(request, last_break.rule if last_break else None)
    query = request.query_price(account.bill.read + account.bill.write + account.bill.uncached)
    tariff = Tariff((prompt.policy.provider, prompt.model), prices_for(query))
    return AuditedRequest(placed[0], placed[1], tariff, account, request, last_break, *history)


def _replay_plans(batch: list[AuditedRequest], replays: AgentReplays, totals: AuditTotals, start: float) -> None:
    for audited in batch:
        is_counted = audited.position.time >= start
        stored_as = totals.prefixes.counts[audited.prefix.hash].stored_as if is_counted and audited.prefix else None
        replays.add(audited, totals.agents if is_counted else None, stored_as)


def _audit_usage(placed: PlacedEntry, linker: UsageLinker) -> AuditedUsage:
    exchange = placed[1].exchange
    call, candidates = linker.link(exchange)
    account, parent = settle_usage_call(call, candidates)
    linker.settle(exchange, call, parent)
    tariff = Tariff((call.policy.provider, call.model), prices_for(call.query_price()))
    return AuditedUsage(*placed, tariff, account, call, parent)
