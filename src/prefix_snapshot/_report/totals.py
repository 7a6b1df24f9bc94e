"""Sums and groupings of a run's report that several formats show."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._core.usage import Usage, total_usage
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Invalidation, Report
from prefix_snapshot._report.ranking import CauseFindings

Item = TypeVar("Item")
Key = TypeVar("Key")


class ModelTotals(NamedTuple):
    provider: str
    model: str
    requests: int
    predicted: Usage
    observed: Usage


class DeclaredChanges(NamedTuple):
    """Changes to prefixes, with the declarations that cover them."""

    declarations: list[Invalidation]
    causes: list[CauseFindings]


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def total_by_model(report: Report) -> list[ModelTotals]:
    """Return the totals of each model. Names are escaped before grouping, so that no two rows print alike."""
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


def merge_invalidations(report: Report) -> list[Invalidation]:
    """Return one entry for each reason and date. A marker on a parametrized test declares one thing many times."""
    groups = group_by(report.invalidations, lambda declared: (declared.reason, declared.date))
    return [
        Invalidation(
            reason,
            tuple(dict.fromkeys(subject for declared in group for subject in declared.subjects)),
            date,
            tuple(change for declared in group for change in declared.changes),
        )
        for (reason, date), group in groups.items()
    ]


def group_declared_changes(report: Report) -> list[DeclaredChanges]:
    """Return each declared change once, with all its reasons.

    A change can have several: two edits and their merge leave three declarations of one change.
    """
    declarations = merge_invalidations(report)
    indices_by_change: defaultdict[Finding, set[int]] = defaultdict(set)
    for index, declared in enumerate(declarations):
        for change in declared.changes:
            indices_by_change[change].add(index)

    def find_declarations(cause: CauseFindings) -> tuple[int, ...]:
        return tuple(sorted({index for change in cause for index in indices_by_change[change]}))

    groups = group_by(Report(list(indices_by_change)).list_causes(), find_declarations)
    groups |= {(index,): [] for index, declared in enumerate(declarations) if not declared.changes}
    return [DeclaredChanges([declarations[index] for index in indices], groups[indices]) for indices in sorted(groups)]


def list_sources(cause: list[Finding]) -> list[str]:
    """Return the tests or trace files in which the findings occurred, without repeats."""
    return list(dict.fromkeys(finding.source for finding in cause if finding.source))
