"""Audits one span of a log's time. Earlier traffic warms up the cache, and is not counted."""

from dataclasses import dataclass, field
from math import inf

from prefix_snapshot._analysis.engine import AnalysisContext, Engine
from prefix_snapshot._audit.audited_request import AuditedRequest
from prefix_snapshot._audit.bills import BillTotals
from prefix_snapshot._audit.causes import LossTotals
from prefix_snapshot._audit.deploys import PrefixChanges
from prefix_snapshot._audit.log_gaps import LogGaps
from prefix_snapshot._audit.prefix_tracker import PrefixTracker
from prefix_snapshot._audit.prefixes import PrefixTotals
from prefix_snapshot._audit.settings import AuditSettings
from prefix_snapshot._audit.what_ifs import WhatIfTotals
from prefix_snapshot._logs.chunks import FileChunk, OnProgress
from prefix_snapshot._logs.stream import WHOLE_LOG, LeftOut, LogStream, TimeSpan
from prefix_snapshot._providers import UnreadableRequest
from prefix_snapshot._replay.accounting import settle_account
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

    def add(self, audited: AuditedRequest, settings: AuditSettings) -> None:
        self.bills.add(audited.entry.exchange.time, audited.model, audited.account)
        self.losses.add(audited)
        self.what_ifs.add(audited)
        self.prefixes.add(audited, settings)
        self.gaps.add(audited)

    def merge(self, later: "AuditTotals") -> None:
        self.bills.merge(later.bills)
        self.losses.merge(later.losses)
        self.what_ifs.merge(later.what_ifs)
        self.prefixes.merge(later.prefixes)
        self.gaps.merge(later.gaps)
        self.left_out.merge(later.left_out)


def audit_window(window: Window, on_progress: OnProgress) -> AuditTotals:
    settings, horizon, start = window.settings, window.settings.horizon, window.span.start
    stream = LogStream(window.chunks, on_progress, horizon, window.span)
    engine = Engine(context=AnalysisContext(settings.config), horizon=horizon, lifetime=settings.lifetime)
    tracker = PrefixTracker(engine.context.recipe, horizon)
    totals = AuditTotals(LossTotals(PrefixChanges(horizon)), WhatIfTotals(horizon), stream.left_out)
    forget_at = -inf

    for position, entry in stream:
        try:
            requests = engine.simulate(entry.exchange)
        except UnreadableRequest:
            requests = []
        if not requests:
            stream.skip_without_prompt(position, entry)
        for request in requests:
            prefix, is_reused, change = tracker.follow(request, position)
            if position.time >= start:
                breaks = find_breaks(request, totals.losses.has_enough_examples)
                last_break, prompt = breaks[-1] if breaks else None, request.shared_prompt
                account = settle_account(request, last_break.rule if last_break else None)
                model = prompt.policy.provider, prompt.model
                audited = AuditedRequest(
                    position, entry, model, account, request, last_break, prefix, is_reused, change
                )
                totals.add(audited, settings)
            if request.parent:
                request.parent.share_prompt_with(request)
        if position.time > forget_at:
            forget_at = position.time + horizon / 4
            tracker.forget(position.time - horizon)
            for isolated in totals.losses.prefix_changes.pop_isolated(start, position.time):
                totals.losses.charge_to_own_causes(isolated)
    return totals
