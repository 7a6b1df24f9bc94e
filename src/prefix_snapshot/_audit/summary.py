"""Turns the counts of a whole log into its result: settles deploys, prices tokens, and says what was not known."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from prefix_snapshot._audit.causes import DEPLOY, meaning_and_fix
from prefix_snapshot._audit.lifetimes import LONG, SHORT
from prefix_snapshot._audit.merging import LogPosition
from prefix_snapshot._audit.totals import Example, Losses, Totals
from prefix_snapshot._audit.window import AuditSettings, Outcome
from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.counts import sum_counts
from prefix_snapshot._core.finding import Edit, Finding
from prefix_snapshot._logs import LogFile, SkippedInput
from prefix_snapshot._prefix.recipe import Prefix
from prefix_snapshot._providers.models import AS_OF
from prefix_snapshot._providers.policy import LIFETIMES
from prefix_snapshot._replay.prices import prices_for, why_no_prices
from prefix_snapshot._report.audit.model import Audit, Cause, CauseExample, Deploy, Model, ModelUse, PrefixUse, Traffic
from prefix_snapshot._store.prefix_diff import list_edits
from prefix_snapshot._text import pluralize

_DIFFED = 20
_POINTS = 180
_PERIODS = (60, 120, 300, 600, 900, 1800, 3600, 2 * 3600, 6 * 3600, 12 * 3600, 86400)
_NAMED_MODELS = 10


def summed_up(outcome: Outcome, files: list[LogFile], tally: SkippedInput, settings: AuditSettings) -> Audit:
    """`tally` holds what went wrong before any file was read."""
    totals = outcome.totals
    by_model: defaultdict[Model, Traffic] = defaultdict(Traffic)
    for (_, model), part in totals.minutes.items():
        by_model[model].add(part)
    traffic = sum_counts(Traffic, by_model.values())
    untimed = sum(part.requests for (minute, _), part in totals.minutes.items() if minute is None)
    context = _Context(files, settings, has_times=untimed < traffic.requests)
    deploys = [*_settle_changes(outcome, context)]
    what_ifs = _what_ifs(totals, settings)
    causes = [context.cause(name, losses, what_ifs) for name, losses in totals.causes.items() if losses.requests]
    prefixes = _prefixes(outcome, context)
    guarded = sum(prefix.requests for prefix in prefixes if prefix.stored) / max(traffic.requests, 1)
    return Audit(
        traffic,
        sum_counts(Bill, totals.bills.values()),
        _dollars(totals.bills),
        sorted(causes, key=lambda cause: (-(cause.dollars or 0), -cause.tokens, cause.name)),
        what_ifs,
        deploys,
        prefixes,
        guarded if settings.guarded else None,
        {model: ModelUse(by_model[model], _dollars({model: totals.bills[model]})) for model in sorted(by_model)},
        *_timeline(totals),
        totals.skipped + tally.skipped,
        _unreadable(outcome, files, tally),
        [*_unknowns(totals, traffic, untimed), *_never_cached(outcome, traffic), *_unknown_models(totals)],
    )


def _dollars(bills: Mapping[Model, Bill]) -> float | None:
    # In a fixed order, since a sum of floats depends on it.
    known = [bills[model].dollars(price) for model in sorted(bills) if model[1] and (price := prices_for(*model))]
    return round(sum(known), 8) + 0.0 if known else None


class _Context:
    def __init__(self, files: list[LogFile], settings: AuditSettings, *, has_times: bool) -> None:
        self._files, self.settings, self._has_times = files, settings, has_times

    def time(self, place: LogPosition) -> float | None:
        return place.time if self._has_times else None

    def cause(self, name: str, losses: Losses, what_ifs: Mapping[str, float | None]) -> Cause:
        meaning, fix = meaning_and_fix(name)
        if name == "expired" and (change := what_ifs.get(f"ttl-{LONG}")):
            pays = f'Give the markers "ttl": "{LONG}". On this traffic that saves more than its dearer writes cost.'
            does_not = "A longer lifetime would not pay. Shorten the wait, or renew the entry with a small request."
            fix = pays if change < 0 else does_not
        examples = [*map(self._case, losses.examples)]
        return Cause(name, losses.requests, losses.tokens, _dollars(losses.excess), meaning, fix, examples)

    def _case(self, example: Example) -> CauseExample:
        place, found = example.place, example.finding
        found = replace(found, source=self._files[place.rank].path, request=place.request)
        shown = found if self.settings.config.store_text else replace(found, excerpt=None)
        return CauseExample(example.line, self.time(place), shown)

    def edits(self, old: Prefix, new: Prefix) -> tuple[Edit, ...]:
        found = list_edits(old, new)
        return found if self.settings.config.store_text else tuple(Edit(edit.what) for edit in found)


def _settle_changes(outcome: Outcome, context: _Context) -> Iterator[Deploy]:
    deploys, others = outcome.changes.judged(outcome.prefixes.uses)
    for change in others:
        outcome.charge(change)
    for change in deploys:
        losses = Losses()
        for part in change.losses.values():
            losses.add(part)
        old, new = (outcome.prefixes.shown_hash(prefix.hash) for prefix in (change.old, change.new))
        message = f"prefix {old[:8]} gave way to {new[:8]}"
        found = Finding(DEPLOY, "warning", message, edits=context.edits(change.old, change.new))
        losses.examples = [example._replace(finding=found) for example in losses.examples]
        outcome.totals.causes[DEPLOY].add(losses)
        yield Deploy(context.time(change.first), old, new, losses.requests, losses.tokens, _dollars(losses.excess))


def _what_ifs(totals: Totals, settings: AuditSettings) -> dict[str, float | None]:
    models = {model for _, model in totals.what_ifs}
    ttls = [ttl for ttl in (LONG, SHORT) if models and LIFETIMES[ttl] <= settings.horizon]
    return {f"ttl-{ttl}": _dollars({model: totals.what_ifs[ttl, model] for model in models}) for ttl in ttls}


def _prefixes(outcome: Outcome, context: _Context) -> list[PrefixUse]:
    guarded, rows, diffed = context.settings.guarded, [], 0
    for digest, use in sorted(
        outcome.prefixes.uses.items(), key=lambda item: (-item[1].requests, item[1].first, item[0])
    ):
        times = context.time(use.first), context.time(use.last)
        row = PrefixUse(outcome.prefixes.shown_hash(digest), use.model, use.opening, use.requests, *times)
        if guarded:
            row = row._replace(stored=bool(use.stored_as), name=guarded.names.get(use.stored_as or ""))
            if diffed < _DIFFED and (prefix := outcome.prefixes.text_of(digest)):
                diffed += 1
                if nearest := guarded.nearest(prefix):
                    row = row._replace(nearest=guarded.names[nearest.hash], edits=context.edits(nearest, prefix))
        rows.append(row)
    return rows


def _timeline(totals: Totals) -> tuple[int, dict[int, Traffic]]:
    timed = [(60 * minute, part) for (minute, _), part in totals.minutes.items() if minute is not None]
    times = [time for time, _ in timed] or [0]
    shortest = (max(times) - min(times)) / _POINTS
    period = next((each for each in _PERIODS if each >= shortest), int(shortest // 86400 + 1) * 86400)
    timeline: defaultdict[int, Traffic] = defaultdict(Traffic)
    for time, part in timed:
        timeline[time - time % period].add(part)
    return period, dict(sorted(timeline.items()))


def _unreadable(outcome: Outcome, files: list[LogFile], earlier: SkippedInput) -> list[str]:
    """Each piece of a file named its first few problems. As few are named of the whole file."""
    tally = SkippedInput()
    for (rank, _), problem in sorted(outcome.problems, key=lambda pair: pair[0]):
        tally.refuse(files[rank].path, problem)
    return earlier.unreadable + tally.unreadable


def _unknowns(totals: Totals, traffic: Traffic, untimed: int) -> Iterator[str]:
    lacks = [
        (untimed, "no time, so expired and concurrent cannot be told, and such a miss can show as unexplained"),
        (totals.lacking["duration"], "no duration, so concurrent cannot be told"),
        (traffic.requests - traffic.observed_requests, "no usage, so tokens are estimates and none is unexplained"),
        (
            totals.lacking["markers"],
            "no markers, so a loss counts only where usage shows that the conversation had cached it,"
            " and there is no what-if",
        ),
    ]
    for count, consequence in lacks:
        if count:
            share = "The log has" if count == traffic.requests else f"For {pluralize(count, 'request')} the log has"
            yield f"{share} {consequence}."


def _never_cached(outcome: Outcome, traffic: Traffic) -> Iterator[str]:
    """What lowers the hit rate and is no loss, since nobody had paid to cache it."""
    advice = "That counts as no loss. `prefix-snapshot analyze` on a sample says what to change."
    if unmarked := outcome.totals.lacking["breakpoints"]:
        yield f"{pluralize(unmarked, 'request')} could be cached, and had no marker. {advice}"
    single = sum(use.requests == use.opened == 1 for use in outcome.prefixes.uses.values())
    if single > max(traffic.requests / 10, 2):
        yield f"{single:,} conversations each began with a static prefix that was never sent again. {advice}"


def _unknown_models(totals: Totals) -> Iterator[str]:
    if note := why_no_prices():
        yield f"{note[0].upper()}{note[1:]}"
    elif unpriced := sorted(
        {name or "a model without a name" for at, name in totals.bills if not (name and prices_for(at, name))}
    ):
        yield f"No price is known for {_listed(unpriced)}. Such tokens are counted, and left out of all dollars."
    for rules in sorted(set(totals.assumed.values())):
        models = sorted(name or "a model without a name" for name, each in totals.assumed.items() if each == rules)
        yield f"The cache data of {AS_OF} lack {_listed(models)}. The rules of {rules} were used."


def _listed(names: list[str]) -> str:
    rest = len(names) - _NAMED_MODELS
    return ", ".join(names[:_NAMED_MODELS]) + (f" and {rest:,} more" if rest > 0 else "")
