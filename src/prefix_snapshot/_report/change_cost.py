"""What a change to the store costs, and the words for it."""

from collections.abc import Iterable
from datetime import date
from math import prod
from typing import Any, NamedTuple

from prefix_snapshot._report.number_formats import format_dollars, format_estimated_dollars
from prefix_snapshot._text import pluralize


class PrefixCost(NamedTuple):
    name: str
    hash: str
    """The static prefix before the change."""
    change: float
    """The relative change in the input bill of the fixed conversation."""
    once: float | None
    """Dollars to write the prefix again. None without a price."""
    per_month: float | None
    """Dollars more in 30 days. None without a price, or without the prefix's traffic."""
    loses_caching: bool


class ChangeCost(NamedTuple):
    prefixes: tuple[PrefixCost, ...]
    traffic_until: date | None
    """The last day of the traffic behind `per_month`."""
    is_recorded: bool = True
    """False for a change that a run saw, and that the store does not hold."""

    @staticmethod
    def of(rows: Iterable[PrefixCost], traffic_until: date | None) -> "ChangeCost | None":
        """Tests may cache one prefix in several ways. The dearest change among them stands for it."""
        dearest = {row.name: row for row in sorted(rows, key=lambda row: (row.loses_caching, *_rank(row.change)))}
        return ChangeCost(tuple(dearest[name] for name in sorted(dearest)), traffic_until) if dearest else None

    def followed_by(self, later: "ChangeCost") -> "ChangeCost":
        rows = []
        for name in sorted({row.name for row in (*self.prefixes, *later.prefixes)}):
            steps = [row for row in (*self.prefixes, *later.prefixes) if row.name == name]
            change = round(prod(1 + row.change for row in steps) - 1, 2)
            per_month, loses_caching = _add(row.per_month for row in steps), any(row.loses_caching for row in steps)
            rows.append(PrefixCost(name, steps[0].hash, change, steps[-1].once, per_month, loses_caching))
        return ChangeCost(tuple(rows), self.traffic_until or later.traffic_until, later.is_recorded)

    @property
    def change(self) -> float:
        return max((row.change for row in self.prefixes), key=_rank)

    @property
    def once(self) -> float | None:
        return _add(row.once for row in self.prefixes)

    @property
    def per_month(self) -> float | None:
        return _add(row.per_month for row in self.prefixes)

    @property
    def loses_caching(self) -> bool:
        return any(row.loses_caching for row in self.prefixes)

    def to_dict(self) -> dict[str, Any]:
        return {
            "change": self.change,
            "once": self.once,
            "per_month": self.per_month,
            "loses_caching": self.loses_caching,
            "traffic_until": self.traffic_until and self.traffic_until.isoformat(),
            "recorded": self.is_recorded,
            "prefixes": [row._asdict() for row in self.prefixes],
        }


def name_kind_of_cost(cost: ChangeCost) -> str:
    """Return the few words for a heading."""
    if cost.loses_caching:
        return "caching is lost, a recurring cost"
    return "a recurring cost" if cost.change > 0 else "a recurring saving" if cost.change else "a one-off cost"


def describe_cost(cost: ChangeCost) -> str:
    """Return text such as "a recurring cost: +35% on a conversation's input bill, +$120.00 a month (...)"."""
    change = f"{format_change(cost.change)} on" if cost.change else "no change in"
    parts = [f"{change} a conversation's input bill"]
    if cost.per_month is not None and cost.traffic_until:
        age = pluralize(max((date.today() - cost.traffic_until).days, 0), "day")
        parts.append(f"{format_monthly(cost.per_month)} a month (traffic until {cost.traffic_until}, {age} old)")
    if cost.once:
        parts.append(f"{format_estimated_dollars(cost.once)} once")
    return f"{name_kind_of_cost(cost)}: {', '.join(parts)}"


def format_change(change: float) -> str:
    return f"{change:+.0%}" if change else "0%"


def format_monthly(dollars: float | None) -> str:
    return "n/a" if dollars is None else ("+" if dollars > 0 else "-" if dollars else "") + format_dollars(abs(dollars))


def _rank(change: float) -> tuple[bool, float]:
    """Any rise outranks any saving, so that a saving on one prefix hides no loss on another."""
    return change > 0, abs(change)


def _add(amounts: Iterable[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return round(sum(known), 8) if known else None
