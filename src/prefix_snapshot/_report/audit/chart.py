"""Lays out the hit rate over time. Positions are percentages of the plot, from its top left."""

from typing import NamedTuple

from prefix_snapshot._report.audit.model import Audit, Deploy, Traffic, in_utc

_TICKS = 8
_LAST_TICK = 97
"""Beyond it a label would be cut off."""
_STEPS = (60, 120, 300, 600, 1800, 3600, 2 * 3600, 3 * 3600, 6 * 3600, 12 * 3600, 86400)


class Column(NamedTuple):
    time: int
    traffic: Traffic
    left: float
    read: float
    lost: float
    """These two are heights."""


class Chart(NamedTuple):
    width: float
    """Of a column."""
    columns: list[Column]
    ticks: list[tuple[float, str]]
    deploys: list[tuple[float, Deploy]]


def chart_of(audit: Audit) -> Chart | None:
    if not audit.timeline:
        return None
    start = min(audit.timeline)
    span = max(audit.timeline) + audit.period - start

    def across(time: float) -> float:
        return round(100 * (time - start) / span, 3)

    columns = [
        Column(
            time, each, across(time), round(100 * each.read / each.tokens, 2), round(100 * each.lost / each.tokens, 2)
        )
        for time, each in audit.timeline.items()
        if each.tokens
    ]
    step = next((each for each in _STEPS if span / each <= _TICKS), (span // _TICKS // 86400 + 1) * 86400)
    ticks = [(across(time), _label(time, span)) for time in range(start + -start % step, start + span, step)]
    ticks = [(left, label) for left, label in ticks if left < _LAST_TICK]
    deploys = [(across(deploy.time), deploy) for deploy in audit.deploys if deploy.time and deploy.time >= start]
    return Chart(across(start + audit.period), columns, ticks, deploys)


def _label(time: int, span: int) -> str:
    return f"{in_utc(time):%H:%M}" if time % 86400 or span < 3600 else f"{in_utc(time):%b %d}"
