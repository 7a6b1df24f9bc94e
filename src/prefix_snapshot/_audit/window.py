"""Audits one span of a log's time. Earlier traffic warms the cache up, and is not counted."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from math import inf

from prefix_snapshot._analysis.config import Config
from prefix_snapshot._analysis.engine import AnalysisContext, Engine
from prefix_snapshot._audit.billing import billed, excess, hides_markers, observed, scale_of
from prefix_snapshot._audit.causes import Loss, evidence, loss_of
from prefix_snapshot._audit.deploys import Change, Changes, only_clock_changed
from prefix_snapshot._audit.lifetimes import LONG, SHORT, Lifetimes, supports_long_ttl
from prefix_snapshot._audit.merging import LogPosition, Source, in_time_order
from prefix_snapshot._audit.pieces import USUAL_LAG, FileChunk, OnProgress
from prefix_snapshot._audit.prefixes import Prefixes, Use, opening_of
from prefix_snapshot._audit.repeats import Repeats
from prefix_snapshot._audit.snapshot_match import GuardedPrefixes
from prefix_snapshot._audit.totals import EXAMPLES, Example, Losses, Totals
from prefix_snapshot._core.bill import Bill
from prefix_snapshot._logs import LogEntry, LogFile, SkippedInput, count_without_prompt
from prefix_snapshot._prefix.recipe import Prefix
from prefix_snapshot._providers import UnreadableRequest
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._report.audit.model import Model


@dataclass(frozen=True, slots=True)
class AuditSettings:
    config: Config
    horizon: float
    lifetime: float | None = None
    guarded: GuardedPrefixes | None = None


@dataclass(frozen=True, slots=True)
class Window:
    settings: AuditSettings
    pieces: list[FileChunk]
    start: float = -inf
    end: float = inf

    @property
    def warm_from(self) -> float:
        """A little more than a horizon, since the first requests of a cold cache renew less than they really did."""
        return self.start - self.settings.horizon - USUAL_LAG


@dataclass(slots=True)
class Outcome:
    changes: Changes
    totals: Totals = field(default_factory=Totals)
    prefixes: Prefixes = field(default_factory=Prefixes)
    problems: list[tuple[tuple[int, int], str]] = field(default_factory=list)
    """What could not be read, after its file's rank and its piece's start."""

    def add(self, later: "Outcome") -> None:
        for change in later.changes:
            self.changes.add(change)
        self.totals.add(later.totals)
        self.prefixes.add(later.prefixes)
        self.problems += later.problems

    def charge(self, change: Change) -> None:
        """For a change that is no deploy."""
        for cause, losses in change.losses.items():
            self.totals.causes[cause].add(losses)


def audit_window(window: Window, on_progress: OnProgress, *, may_restart: bool = False) -> Outcome:
    auditor = _Auditor(window)
    sources = [*map(Source, window.pieces)]
    for place, entry, source in in_time_order(
        sources, on_progress, window.warm_from, window.end, may_restart=may_restart
    ):
        auditor.take(place, entry, source.piece.file)
    outcome = auditor.outcome
    # Several windows read a piece. What it skips is counted by the one in which it ends.
    for source in sources:
        if window.start <= source.piece.latest < window.end or source.piece.latest == inf:
            outcome.totals.skipped += source.tally.skipped
            outcome.problems += [((source.piece.rank, source.piece.start), each) for each in source.tally.unreadable]
    return outcome


class _Auditor:
    def __init__(self, window: Window) -> None:
        self._start, self._settings = window.start, window.settings
        horizon = self._horizon = window.settings.horizon
        self.outcome = Outcome(Changes(horizon))
        self._totals = self.outcome.totals
        context = AnalysisContext(window.settings.config)
        self._engine = Engine(context=context, horizon=horizon, lifetime=window.settings.lifetime)
        self._recipe = context.recipe
        self._lifetimes = Lifetimes(horizon)
        self._repeats = Repeats(horizon)
        self._last_used: dict[str, LogPosition] = {}
        self._last_changed: dict[Hashable, tuple[float, int]] = {}
        """By both hashes: when a conversation last went from one prefix to the other, and which."""
        self._forget_at = -inf

    def take(self, place: LogPosition, entry: LogEntry, file: LogFile) -> None:
        exchange, repeats = entry.exchange, self._repeats
        is_timed, counts = exchange.time is not None, place.time >= self._start
        repeats.expect(place, exchange)
        try:
            timed = exchange if is_timed else replace(exchange, time=place.time, duration=None)
            requests = self._engine.simulate(timed, is_repeat=repeats.is_repeat)
        except UnreadableRequest:
            requests = []
        if counts and not requests:
            self._skip(place, entry, file)
        for request in requests:
            if has_choice := is_timed and supports_long_ttl(request):
                self._lifetimes.follow(request)
            prefix = self._recipe.static(request)
            change = self._change(request, prefix, place) if prefix and request.parent else None
            if counts:
                self._count(request, place, entry, change, has_choice=has_choice)
            if prefix:
                if counts:
                    self._count_use(request, prefix, place, entry)
                self._last_used[prefix.hash] = place
            if request.parent:
                request.parent.share_prompt_with(request)
            if place.time > self._forget_at:
                self._forget(request)

    def _skip(self, place: LogPosition, entry: LogEntry, file: LogFile) -> None:
        if self._repeats.found:
            self._totals.skipped["logged twice"] += 1
            return
        count_without_prompt(entry, file, tally := SkippedInput())
        self._totals.skipped += tally.skipped
        self.outcome.problems += [((place.rank, entry.offset or 0), each) for each in tally.unreadable]

    def _change(self, request: SimulatedRequest, prefix: Prefix, place: LogPosition) -> Change | None:
        parent, prompt = request.parent, request.prompt
        assert parent
        before = parent.shared_prompt
        if request.static is parent.static and before.model == prompt.model and before.settings == prompt.settings:
            return None
        if not (old := self._recipe.static(parent)) or old.hash == prefix.hash or only_clock_changed(old, prefix):
            return None
        time, conversation = self._last_changed.get((old.hash, prefix.hash), (-inf, 0))
        self._last_changed[old.hash, prefix.hash] = place.time, request.conversation
        is_shared = place.time - time <= self._horizon and conversation != request.conversation
        return Change(old, prefix, place, [place], self._recent_use(old, place), is_shared)

    def _recent_use(self, prefix: Prefix, now: LogPosition) -> LogPosition | None:
        last = self._last_used.get(prefix.hash)
        return last if last and now.time - last.time <= self._horizon else None

    def _count(
        self, request: SimulatedRequest, place: LogPosition, entry: LogEntry, change: Change | None, *, has_choice: bool
    ) -> None:
        totals, prompt, exchange = self._totals, request.prompt, entry.exchange
        model, is_timed = (prompt.policy.provider, prompt.model), exchange.time is not None
        scale = scale_of(request)
        bill = billed(request, scale)
        loss = loss_of(request, bill, scale, self._is_shown, is_timed=is_timed)

        sums, tokens = totals.bills[model], bill.read + bill.write + bill.uncached
        sums.read += bill.read
        sums.write += bill.write
        sums.long_write += bill.long_write
        sums.uncached += bill.uncached
        traffic = totals.minutes[int(place.time // 60) if is_timed else None, model]
        traffic.requests += 1
        traffic.tokens += tokens
        traffic.read += bill.read
        traffic.predicted_read += round(request.predicted.read * scale)
        traffic.predicted_write += round(request.predicted.write * scale)
        if observed(request):
            traffic.observed_requests += 1
            traffic.observed_tokens += tokens
            traffic.observed_read += bill.read
            traffic.observed_write += bill.write

        if is_timed and exchange.duration is None:
            totals.lacking["duration"] += 1
        if hides_markers(request):
            totals.lacking["markers"] += 1
        elif not (request.breakpoints or bill.read or bill.write) and tokens >= prompt.policy.minimum:
            totals.lacking["breakpoints"] += 1
        if prompt.policy.assumed_rules:
            totals.assumed[prompt.model] = prompt.policy.assumed_rules
        if has_choice:
            self._count_what_ifs(request, model, bill, scale, loss)
        if loss:
            traffic.lost += loss.tokens
            losses = (change.losses if change else totals.causes)[loss.cause]
            losses.requests += 1
            losses.excess[model].add(excess(bill, loss.tokens))
            if len(losses.examples) < EXAMPLES:
                example = Example(place, entry.number, evidence(request, loss, bill, scale))
                losses.add(Losses(examples=[example]))
        if change:
            self.outcome.changes.add(change)

    def _is_shown(self, cause: str) -> bool:
        return cause in self._totals.causes and len(self._totals.causes[cause].examples) == EXAMPLES

    def _count_what_ifs(
        self, request: SimulatedRequest, model: Model, bill: Bill, scale: float, loss: Loss | None
    ) -> None:
        saved = self._lifetimes.saved_by_long(request, bill, scale, loss)
        longer = self._totals.what_ifs[LONG, model]
        longer.read += saved
        longer.write -= saved
        longer.long_write += bill.write - saved - bill.long_write
        if shorter := self._lifetimes.change_by_short(request, bill, scale, loss):
            self._totals.what_ifs[SHORT, model].add(shorter)

    def _count_use(self, request: SimulatedRequest, prefix: Prefix, place: LogPosition, entry: LogEntry) -> None:
        prefixes, guarded = self.outcome.prefixes, self._settings.guarded
        if (use := prefixes.uses.get(prefix.hash)) is None:
            stored_as = guarded.find(prefix) if guarded else None
            opening = opening_of(prefix) if self._settings.config.store_text else ""
            use = prefixes.uses[prefix.hash] = Use(prefix.model, opening, place, place, stored_as=stored_as)
        use.last = place
        use.requests += 1
        use.opened += request.parent is None
        if guarded and not use.stored_as and prefix.hash not in prefixes.repeated:
            prefixes.keep_text(prefix, is_repeated=self._recent_use(prefix, place) is not None)

    def _forget(self, request: SimulatedRequest) -> None:
        now = request.timing.start
        before, self._forget_at = now - self._horizon, now + self._horizon / 4
        self._lifetimes.forget(request.timing, before)
        self._repeats.forget(before)
        self._last_used = {key: place for key, place in self._last_used.items() if place.time >= before}
        self._last_changed = {key: last for key, last in self._last_changed.items() if last[0] >= before}
        for change in self.outcome.changes.take_lone(self._start, now):
            self.outcome.charge(change)
