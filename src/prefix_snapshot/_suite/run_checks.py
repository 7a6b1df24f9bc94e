"""What a check of the whole run, such as the coverage, gets to see."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._report.model import Report
from prefix_snapshot._store.records import Store
from prefix_snapshot._suite.run import Run


class FinishedRun(NamedTuple):
    run: Run
    store: Store
    """The store after this run's update, if there was one."""
    verified: set[str]
    """The hashes of the stored prefixes that a passing test sent as its record says."""
    is_whole: bool
    """Whether every recorded test that still exists had its turn."""
    report: Report
    """A check may add notes and figures to it."""


RunCheck = Callable[[FinishedRun], Iterable[Finding]]
"""A check of the whole run. Its findings are graded like any other, and an error among them fails the run."""
