"""Puts a price on the changes between two states of a store."""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain

from prefix_snapshot._core.bill import USUAL_RATIOS
from prefix_snapshot._core.call_terms import PriceQuery
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._cost.cache_layout import CacheLayout, VaryingValue, bill_traffic, build_layout, supply_text
from prefix_snapshot._cost.changes import CachedAs, CachingChange, list_caching_changes
from prefix_snapshot._cost.profile import FILE_NAME, PrefixTraffic, RequestGroup, TrafficProfile
from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._prefix.record import UNCACHED, Record
from prefix_snapshot._replay.prices import prices_for, why_no_prices
from prefix_snapshot._report.change_cost import ChangeCost, PrefixCost
from prefix_snapshot._report.cost import price_finding
from prefix_snapshot._report.text import truncate_lines
from prefix_snapshot._store.change_findings import ChangeDescriber
from prefix_snapshot._store.lost_caching import GainsTestInput
from prefix_snapshot._store.records import Store

_MONTH = 30 * 24 * 3600
_TURNS, _FIRST_TOKENS, _TOKENS_PER_TURN, _GAP = 10, 100, 400, 30
FIXED_CONVERSATION = PrefixTraffic(
    1,
    [
        RequestGroup(1, None, _GAP, 0, _FIRST_TOKENS),
        *(
            RequestGroup(1, _GAP, _GAP, _FIRST_TOKENS + turn * _TOKENS_PER_TURN, _TOKENS_PER_TURN)
            for turn in range(_TURNS - 1)
        ),
    ],
)
"""The conversation behind `change`. docs/cost.md describes it."""


class ChangePricer:
    def __init__(self, before: Store, profile: TrafficProfile | None, gains_test_input: GainsTestInput) -> None:
        self._before, self._profile = before, profile
        self._describer = ChangeDescriber(before, gains_test_input)

    def price(
        self,
        tests: Mapping[str, Record],
        prefixes: Mapping[str, Prefix],
        gone: set[str],
        list_findings: Callable[[str], Iterable[Finding]] = lambda test: (),
    ) -> ChangeCost | None:
        """Return the cost of going to the records in `tests`, or None if they cache as the store's do.

        `list_findings` gives what a run found in a test. Only a run sees a live value, since none is ever stored.
        """
        known = {**self._before.prefixes, **prefixes}
        rows: dict[object, PrefixCost | None] = {}
        for change in list_caching_changes(self._before, tests, known, gone):
            live = tuple(map(_read_varying_value, filter(_shows_varying_value, list_findings(change.test))))
            key = *(_keep_caching_only(side) for side in (change.old, change.new)), live
            if key not in rows:
                rows[key] = self._price_change(change, known, live)
        return ChangeCost.of(filter(None, rows.values()), self._profile.until if self._profile else None)

    def _price_change(
        self, change: CachingChange, known: Mapping[str, Prefix], live: tuple[VaryingValue, ...]
    ) -> PrefixCost | None:
        _, old, new = change
        if not known.keys() >= {old.static, new.static, old.lead_in, new.lead_in} - {UNCACHED, None}:
            return None
        edited = [pair for pair in ((old.static, new.static), (old.lead_in, new.lead_in)) if pair[0] != pair[1]]
        findings = [
            self._describer.changed(one, other, new.as_conversation(), known)
            for one, other in edited
            if one and other and UNCACHED not in (one, other)
        ]
        varying = min(chain(live, map(_read_varying_value, filter(_shows_varying_value, findings))), default=None)
        before, after = _build_side(old, new, known), _build_side(new, old, known)._replace(varying=varying)
        name = self._before.names.get(new.static if old.static == UNCACHED else old.static, UNCACHED)
        loses_caching = bool(varying) or any(finding.recurring for finding in findings) or _drops_markers(old, new)

        prices = [prices_for(PriceQuery(side.policy.provider, side.model)) for side in (before, after)]
        old_prices, new_prices = prices if all(prices) else (None, None)
        old_bill = bill_traffic(before, FIXED_CONVERSATION, 0).dollars(old_prices or USUAL_RATIOS)
        new_bill = bill_traffic(after, FIXED_CONVERSATION, 0).dollars(new_prices or USUAL_RATIOS)
        relative = round(new_bill / old_bill - 1, 2) + 0.0 if old_bill else 0.0
        once = per_month = None
        if old_prices and new_prices:
            rewritten = (price_finding(finding) for finding in findings if finding.extra_bill)
            once = round(sum(finding.estimated_dollars_lost or 0 for finding in rewritten), 8)
            if self._profile and (traffic := self._profile.prefixes.get(name)):
                extra = bill_traffic(after, traffic, before.lead_in_tokens).dollars(new_prices)
                extra -= bill_traffic(before, traffic, before.lead_in_tokens).dollars(old_prices)
                per_month = round(extra * _MONTH / self._profile.seconds, 2) + 0.0
        return PrefixCost(name, old.static, relative, once, per_month, loses_caching)


def list_cost_notes(cost: ChangeCost | None, profile: TrafficProfile | None, store: Store) -> list[str]:
    """Return why a change has no monthly price, or only a part of one."""
    if not (cost and profile):
        return []
    if not matches_store(profile, store):
        return [f"{FILE_NAME} matches no stored prefix, so there is no monthly cost. Save it again from a recent log"]
    notes = []
    if absent := [row.name for row in cost.prefixes if row.name not in profile.prefixes]:
        notes.append(
            f"{FILE_NAME} has no traffic for {', '.join(truncate_lines(absent))}: left out of the monthly cost"
        )
    if unpriced := [row.name for row in cost.prefixes if row.name in profile.prefixes and row.per_month is None]:
        notes.append(why_no_prices() or f"no price is known for the model of {', '.join(truncate_lines(unpriced))}")
    return notes


def matches_store(profile: TrafficProfile, store: Store) -> bool:
    return not profile.prefixes.keys().isdisjoint(store.names.values())


def _build_side(side: CachedAs, other: CachedAs, known: Mapping[str, Prefix]) -> CacheLayout:
    """The store has no text of a request without markers, so that is taken to be the other side's."""
    if side.static == UNCACHED:
        return _build_side(other, other, known).without_markers()
    static = supply_text(known[side.static], known.get(other.static))
    lead_in = supply_text(known[side.lead_in], known.get(other.lead_in or "")) if side.lead_in else None
    return build_layout(static, lead_in, side.messages)


def _drops_markers(old: CachedAs, new: CachedAs) -> bool:
    if not (old.messages and new.messages) or new.static == UNCACHED:
        return new.static == UNCACHED
    return old.messages.cached > new.messages.cached or len(old.messages.breakpoints) > len(new.messages.breakpoints)


def _keep_caching_only(side: CachedAs) -> CachedAs:
    """Many tests make the same change, and differ only in their own turns."""
    turns = side.messages and ("",) * bool(side.messages.turns)
    return side._replace(messages=side.messages and side.messages._replace(opening=(), turns=turns or ()))


def _shows_varying_value(finding: Finding) -> bool:
    if finding.rule == "volatile-prefix":
        return finding.severity == "error"
    return finding.rule == "snapshot-drift" and bool(finding.period)


def _read_varying_value(finding: Finding) -> VaryingValue:
    return VaryingValue(finding.estimated_tokens_kept, finding.period)
