"""Lays out the chart of an audit's hit rate over time. Positions and sizes are percentages of the plot."""

from typing import NamedTuple

from prefix_snapshot._report.audit.model import Audit, Deploy, Traffic, to_utc_datetime

_MAX_TICKS = 8
# A label further to the right would be cut off.
_MAX_TICK_POSITION = 97
_HOUR, _DAY = 3600, 86400
_TICK_INTERVALS = (60, 120, 300, 600, 1800, _HOUR, 2 * _HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR, _DAY)


class TimelineColumn(NamedTuple):
    time: int
    traffic: Traffic
    left: float
    read: float
    lost: float
    """`read` and `lost` are the heights of the column's two parts."""


class TimelineChart(NamedTuple):
    width: float
    """The width of one column."""
    columns: list[TimelineColumn]
    ticks: list[tuple[float, str]]
    deploys: list[tuple[float, Deploy]]


def build_timeline_chart(audit: Audit) -> TimelineChart | None:
    """Return the chart, or None if the log has no times. Ticks and deploys are paired with their positions."""
    if not audit.timeline:
        return None
    start = min(audit.timeline)
    span = max(audit.timeline) + audit.period - start

    def locate(time: float) -> float:
        return round(100 * (time - start) / span, 3)

    columns = []
    for time, traffic in audit.timeline.items():
        if traffic.tokens:
            read, lost = (round(100 * tokens / traffic.tokens, 2) for tokens in (traffic.read, traffic.lost))
            columns.append(TimelineColumn(time, traffic, locate(time), read, lost))
    whole_days = (span // _MAX_TICKS // _DAY + 1) * _DAY
    interval = next((seconds for seconds in _TICK_INTERVALS if span / seconds <= _MAX_TICKS), whole_days)
    first_tick = start + -start % interval  # rounded up to a multiple of the interval
    ticks = [(locate(time), _format_tick(time, span)) for time in range(first_tick, start + span, interval)]
    ticks = [(left, label) for left, label in ticks if left < _MAX_TICK_POSITION]
    deploys = [(locate(deploy.time), deploy) for deploy in audit.deploys if deploy.time and deploy.time >= start]
    return TimelineChart(locate(start + audit.period), columns, ticks, deploys)


def _format_tick(time: int, span: int) -> str:
    """Return the time of day, or the date at midnight in a chart that spans an hour or more."""
    return f"{to_utc_datetime(time):%H:%M}" if time % _DAY or span < _HOUR else f"{to_utc_datetime(time):%b %d}"
