"""Turns the totals of a whole log into its result: finds the deploys, prices the tokens, and sorts the rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from prefix_snapshot._audit.agent_rows import list_agents, write_plan_notes
from prefix_snapshot._audit.causes import DEPLOY, describe_cause
from prefix_snapshot._audit.losses import Example, Losses
from prefix_snapshot._audit.notes import write_notes
from prefix_snapshot._audit.pricing import price_bills
from prefix_snapshot._audit.settings import AuditSettings
from prefix_snapshot._audit.window import AuditTotals
from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.counts import sum_counts
from prefix_snapshot._core.finding import Edit, Finding
from prefix_snapshot._logs import LogFile, SkippedInput
from prefix_snapshot._logs.ordering import LogPosition
from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._replay.scenarios import list_scenarios, name_ttl_scenario
from prefix_snapshot._report.audit.model import (
    Audit,
    BillPart,
    Cause,
    CauseExample,
    DearMiss,
    Deploy,
    Model,
    ModelUse,
    PrefixUse,
    Tariff,
    Traffic,
)
from prefix_snapshot._rules.catalog import may_quote_turn
from prefix_snapshot._rules.rule import DECLARE
from prefix_snapshot._store.prefix_diff import list_edits

_MAX_DIFFED_PREFIXES = 20
_MAX_TIMELINE_POINTS = 180
_PERIODS = (60, 120, 300, 600, 900, 1800, 3600, 2 * 3600, 6 * 3600, 12 * 3600, 86400)


def summarize(totals: AuditTotals, files: list[LogFile], unopened: SkippedInput, settings: AuditSettings) -> Audit:
    """`unopened` holds what went wrong before any file was read."""
    bills = totals.bills.by_tariff
    by_model: defaultdict[Model, Traffic] = defaultdict(Traffic)
    for (_, model), part in totals.bills.by_minute.items():
        by_model[model].add(part)
    traffic = sum_counts(Traffic, by_model.values())
    untimed = sum(part.requests for (minute, _), part in totals.bills.by_minute.items() if minute is None)

    rows = _RowBuilder(totals, files, settings, has_times=untimed < traffic.requests)
    deploys = [*rows.settle_deploys()]
    totals.prefixes.unlist_rare(needed={digest for deploy in deploys for digest in (deploy.old, deploy.new)})
    what_ifs = _price_what_ifs(totals)
    causes = [
        rows.build_cause(name, losses, what_ifs) for name, losses in totals.losses.by_cause.items() if losses.requests
    ]
    agents = list_agents(totals.agents, settings)
    prefixes = rows.list_prefixes()
    guarded = sum(prefix.requests for prefix in prefixes if prefix.stored) / max(traffic.requests, 1)
    return Audit(
        traffic,
        sum_counts(Bill, bills.values()),
        price_bills(bills),
        sorted(causes, key=lambda cause: (-(cause.dollars or 0), -cause.tokens, cause.name)),
        rows.list_dearest_misses(),
        _list_bill_parts(totals),
        what_ifs,
        deploys,
        prefixes,
        guarded if settings.guarded else None,
        {
            model: ModelUse(
                by_model[model], price_bills({tariff: bill for tariff, bill in bills.items() if tariff.model == model})
            )
            for model in sorted(by_model)
        },
        *_build_timeline(totals),
        totals.left_out.skipped + unopened.skipped,
        unopened.unreadable + totals.left_out.list_problems(files),
        [*write_notes(totals, traffic, untimed), *write_plan_notes(agents, totals.agents, settings)],
        None if settings.plans is None else agents,
    )


@dataclass(frozen=True)
class _RowBuilder:
    totals: AuditTotals
    files: list[LogFile]
    settings: AuditSettings
    has_times: bool

    def settle_deploys(self) -> Iterator[Deploy]:
        """Yield the deploys, and move the losses of every prefix change to their final cause."""
        losses_by_cause, prefixes = self.totals.losses, self.totals.prefixes
        deploys, others = losses_by_cause.prefix_changes.split_off_deploys(prefixes.counts)
        for change in others:
            losses_by_cause.charge_to_own_causes(change)
        for change in deploys:
            losses = Losses()
            for part in change.losses.values():
                losses.merge(part)
            old, new = (prefixes.choose_shown_hash(prefix.hash) for prefix in (change.old, change.new))
            message = f"prefix {old[:8]} gave way to {new[:8]}"
            finding = Finding(DEPLOY, "warning", message, edits=self._list_edits(change.old, change.new))
            losses.examples = [example._replace(finding=finding) for example in losses.examples]
            losses_by_cause.by_cause[DEPLOY].merge(losses)
            time = self._get_time(change.first)
            yield Deploy(time, old, new, losses.requests, losses.tokens, price_bills(losses.extra_bills))

    def build_cause(self, name: str, losses: Losses, what_ifs: Mapping[str, float | None]) -> Cause:
        meaning, fix = describe_cause(name, losses)
        if name == "expired" and (change := what_ifs.get(name_ttl_scenario("1h"))):
            pays = 'Give the markers "ttl": "1h". On this traffic that saves more than its dearer writes cost.'
            does_not_pay = "A longer lifetime would not pay. Shorten the wait, or renew the entry with a small request."
            fix = pays if change < 0 else does_not_pay
        examples = [*map(self._build_example, losses.examples)]
        if name == "messages-changed":
            # What pays for a sliding window differs from what pays for an edit.
            fix = examples[0].finding.fix.replace(DECLARE, "").strip() or fix
        return Cause(name, losses.requests, losses.tokens, price_bills(losses.extra_bills), meaning, fix, examples)

    def list_dearest_misses(self) -> list[DearMiss]:
        return [
            DearMiss(cause, -rank[1], dollars, self.files[position.file_index].path, line, self._get_time(position))
            for rank, position, line, cause, dollars in self.totals.losses.dearest
        ]

    def list_prefixes(self) -> list[PrefixUse]:
        prefixes, guarded = self.totals.prefixes, self.settings.guarded
        rows, diffed = [], 0
        for digest, count in sorted(
            prefixes.counts.items(), key=lambda item: (-item[1].requests, item[1].first, item[0])
        ):
            times = self._get_time(count.first), self._get_time(count.last)
            row = PrefixUse(prefixes.choose_shown_hash(digest), count.model, count.opening, count.requests, *times)
            if guarded:
                row = row._replace(stored=bool(count.stored_as), name=guarded.names.get(count.stored_as or ""))
                if diffed < _MAX_DIFFED_PREFIXES and (prefix := prefixes.find_unguarded(digest)):
                    diffed += 1
                    if nearest := guarded.find_nearest(prefix):
                        row = row._replace(nearest=guarded.names[nearest.hash], edits=self._list_edits(nearest, prefix))
            rows.append(row)
        return rows

    def _get_time(self, position: LogPosition) -> float | None:
        return position.time if self.has_times else None

    def _build_example(self, example: Example) -> CauseExample:
        position = example.position
        finding = replace(example.finding, source=self.files[position.file_index].path, request=position.request)
        if may_quote_turn(finding) and not self.settings.shows_turns:
            size = f"~{finding.estimated_tokens_lost:,} tokens from there on; --show-turns quotes it"
            finding = replace(finding, message=f"{finding.message} ({size})", excerpt=None)
        shown = finding if self.settings.config.store_text else replace(finding, excerpt=None)
        return CauseExample(example.line, self._get_time(position), shown)

    def _list_edits(self, old: Prefix, new: Prefix) -> tuple[Edit, ...]:
        edits = list_edits(old, new)
        return edits if self.settings.config.store_text else tuple(Edit(edit.what) for edit in edits)


def _list_bill_parts(totals: AuditTotals) -> list[BillPart]:
    parts = [
        BillPart(name, sum(bill.write + bill.uncached for bill in bills.values()), price_bills(bills))
        for name, bills in totals.parts.settle(totals.prefixes.add_up().cold_shares).items()
    ]
    return sorted(
        (part for part in parts if part.tokens), key=lambda part: (-(part.dollars or 0), -part.tokens, part.name)
    )


def _price_what_ifs(totals: AuditTotals) -> dict[str, float | None]:
    by_scenario: defaultdict[str, dict[Tariff, Bill]] = defaultdict(dict)
    for (name, tariff), change in totals.what_ifs.changes.items():
        by_scenario[name][tariff] = change
    names = (scenario.name for scenario in list_scenarios(totals.what_ifs.horizon))
    return {name: price_bills(by_scenario[name]) for name in names if name in by_scenario}


def _build_timeline(totals: AuditTotals) -> tuple[int, dict[int, Traffic]]:
    """Return the length of an interval in seconds, and the traffic by the start of each interval."""
    timed = [(60 * minute, part) for (minute, _), part in totals.bills.by_minute.items() if minute is not None]
    times = [time for time, _ in timed] or [0]
    shortest = (max(times) - min(times)) / _MAX_TIMELINE_POINTS
    period = next((period for period in _PERIODS if period >= shortest), int(shortest // 86400 + 1) * 86400)
    timeline: defaultdict[int, Traffic] = defaultdict(Traffic)
    for time, part in timed:
        timeline[time - time % period].add(part)
    return period, dict(sorted(timeline.items()))
