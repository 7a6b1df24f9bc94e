"""Arranges a run's requests for the HTML page: by source (a test or trace file), then by conversation.

Each request is drawn as a bar, with a flag for each of its findings.
"""

from collections import Counter
from typing import NamedTuple

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._core.usage import Usage, total_usage
from prefix_snapshot._report.model import RequestRow
from prefix_snapshot._report.totals import group_by


class FindingFlag(NamedTuple):
    """A badge that links to the explanation of a finding."""

    cause: int
    """The number of the finding's cause on the page, from 1."""
    finding: Finding


class RequestBar(NamedTuple):
    row: RequestRow
    flags: list[FindingFlag]


class ConversationChart(NamedTuple):
    number: int | None
    """None for the requests that are each a conversation of their own, which share one heading."""
    models: list[str]
    bars: list[RequestBar]


class SourceChart(NamedTuple):
    source: str
    conversations: list[ConversationChart]
    flags: list[FindingFlag]
    requests: int
    predicted: Usage
    scale: int
    """The tokens that a full-length bar stands for."""


def build_source_charts(requests: list[RequestRow], causes: list[list[Finding]]) -> list[SourceChart]:
    """Return a chart for each source. Sources with errors come first, then those with warnings."""
    flags = (FindingFlag(number, finding) for number, cause in enumerate(causes, 1) for finding in cause)
    flags_by_source = group_by(flags, lambda flag: flag.finding.source)
    charts = [
        _build_chart(rows, flags_by_source.get(source, []))
        for source, rows in group_by(requests, lambda row: row.source).items()
    ]
    return sorted(charts, key=lambda chart: chart.flags[0].cause if chart.flags else len(causes) + 1)


def _build_chart(rows: list[RequestRow], flags: list[FindingFlag]) -> SourceChart:
    flags_by_request = group_by(flags, lambda flag: flag.finding.request)
    lengths = Counter(row.conversation for row in rows)
    rows_by_conversation = group_by(rows, lambda row: row.conversation if lengths[row.conversation] > 1 else None)
    conversations = [
        ConversationChart(
            conversation,
            list(dict.fromkeys(row.model for row in turns)),
            [RequestBar(row, flags_by_request.get(row.request, [])) for row in turns],
        )
        for conversation, turns in rows_by_conversation.items()
    ]
    scale = max(max(row.predicted.total, (row.observed or Usage()).total, 1) for row in rows)
    predicted = total_usage(row.predicted for row in rows)
    return SourceChart(rows[0].source, conversations, flags, len(rows), predicted, scale)
