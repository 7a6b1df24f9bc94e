"""Arranges requests for the HTML page: by source, then by conversation, each with the causes that it shows."""

from collections import Counter
from typing import NamedTuple

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._core.usage import Usage, total_usage
from prefix_snapshot._report.model import RequestRow
from prefix_snapshot._report.totals import group_by


class Flag(NamedTuple):
    cause: int
    """The cause's place on the page, from 1."""
    finding: Finding


class Bar(NamedTuple):
    row: RequestRow
    flags: list[Flag]


class ConversationChart(NamedTuple):
    number: int | None
    """None for the requests that are each a conversation of their own, which share one heading."""
    models: list[str]
    bars: list[Bar]


class SourceChart(NamedTuple):
    source: str
    conversations: list[ConversationChart]
    flags: list[Flag]
    requests: int
    predicted: Usage
    scale: int
    """The tokens that a full-length bar stands for."""


def source_charts(requests: list[RequestRow], causes: list[list[Finding]]) -> list[SourceChart]:
    """Sources with errors come first, then those with warnings."""
    flags = (Flag(number, finding) for number, cause in enumerate(causes, 1) for finding in cause)
    flagged = group_by(flags, lambda flag: flag.finding.source)
    charts = [
        _chart(rows, flagged.get(source, [])) for source, rows in group_by(requests, lambda row: row.source).items()
    ]
    return sorted(charts, key=lambda chart: chart.flags[0].cause if chart.flags else len(causes) + 1)


def _chart(rows: list[RequestRow], flags: list[Flag]) -> SourceChart:
    at_request = group_by(flags, lambda flag: flag.finding.request)
    lengths = Counter(row.conversation for row in rows)
    together = group_by(rows, lambda row: row.conversation if lengths[row.conversation] > 1 else None)
    conversations = [
        ConversationChart(
            conversation,
            list(dict.fromkeys(row.model for row in turns)),
            [Bar(row, at_request.get(row.request, [])) for row in turns],
        )
        for conversation, turns in together.items()
    ]
    scale = max(max(row.predicted.total, (row.observed or Usage()).total, 1) for row in rows)
    predicted = total_usage(row.predicted for row in rows)
    return SourceChart(rows[0].source, conversations, flags, len(rows), predicted, scale)
