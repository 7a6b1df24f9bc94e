"""Sums and groupings that several formats show."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._core.usage import Usage, total_usage
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Invalidation, Report
from prefix_snapshot._report.ranking import Cause

Item = TypeVar("Item")
Key = TypeVar("Key")


class ModelTotals(NamedTuple):
    provider: str
    model: str
    requests: int
    predicted: Usage
    observed: Usage


class Declared(NamedTuple):
    declarations: list[Invalidation]
    causes: list[Cause]


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_model(report: Report) -> list[ModelTotals]:
    """Names are made inert before grouping, so that no two rows print alike."""
    groups = group_by(report.requests, lambda row: (escape_for_log(row.provider), escape_for_log(row.model)))
    return [
        ModelTotals(
            provider,
            model,
            len(rows),
            total_usage(row.predicted for row in rows),
            total_usage(row.observed for row in rows),
        )
        for (provider, model), rows in sorted(groups.items())
    ]


def merged_invalidations(report: Report) -> list[Invalidation]:
    """One entry for each reason and date: a marker on a parametrized test declares the same thing many times."""
    groups = group_by(report.invalidations, lambda declared: (declared.reason, declared.date))
    return [
        Invalidation(
            reason,
            tuple(dict.fromkeys(subject for each in group for subject in each.subjects)),
            date,
            tuple(change for each in group for change in each.changes),
        )
        for (reason, date), group in groups.items()
    ]


def declared_changes(report: Report) -> list[Declared]:
    """Each change once, with all its reasons: two edits and their merge leave three declarations of one change."""
    declarations = merged_invalidations(report)
    reasons: defaultdict[Finding, set[int]] = defaultdict(set)
    for index, declared in enumerate(declarations):
        for change in declared.changes:
            reasons[change].add(index)
    groups = group_by(
        Report([*reasons]).causes(), lambda cause: tuple(sorted(set().union(*(reasons[each] for each in cause))))
    )
    groups |= {(index,): [] for index, declared in enumerate(declarations) if not declared.changes}
    return [Declared([declarations[index] for index in indices], groups[indices]) for indices in sorted(groups)]


def sources(cause: list[Finding]) -> list[str]:
    return list(dict.fromkeys(finding.source for finding in cause if finding.source))
