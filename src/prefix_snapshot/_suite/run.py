"""All that the tests of one run reported, in the process that gives the verdict."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._prefix.record import Record
from prefix_snapshot._store.records import Store
from prefix_snapshot._suite.owners import TEARDOWN_SUFFIX, parse_command_name, parse_fixture_name
from prefix_snapshot._suite.results import CheckResult, WorkerPayload


class Absences(NamedTuple):
    """The recorded owners that did not run."""

    gone: list[str]
    skipped: list[str]
    """The owners in modules that skipped themselves, and those of tests with an empty parameter set."""


@dataclass
class Run:
    results: dict[str, CheckResult] = field(default_factory=dict)
    prefixes: dict[str, Prefix] = field(default_factory=dict)
    unattributed_requests: Counter[str] = field(default_factory=Counter)
    absences: Absences = field(default_factory=lambda: Absences([], []))
    narrowed: bool = False
    """Whether tests were picked by name, or the run stopped early."""
    deselected: bool = False
    has_failed_tests: bool = False
    gathered: defaultdict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    """For the checks of the whole run: by name, the plain data that each process had at its end."""
    command: str | None = None
    """The one owner of a run of `prefix-snapshot run`. None under pytest."""
    _finished: set[str] = field(default_factory=set)
    _unused_fixtures: set[str] = field(default_factory=set)

    def add(self, payload: WorkerPayload) -> None:
        self.prefixes.update((prefix.hash, prefix) for prefix in payload.prefixes)
        self._unused_fixtures.update(payload.unused_fixtures)
        for result in payload.results:
            # A rerun replaces a test's result. A fixture runs once on each worker, and its worst result counts.
            earlier = self.results.get(result.owner) if parse_fixture_name(result.owner) else None
            if earlier is None or _rank_severity(result) > _rank_severity(earlier):
                self.results[result.owner] = result
        if payload.finished:
            self._finished.add(payload.finished)
            if payload.teardown_failed and payload.finished in self.results:
                self.results[payload.finished].passed = False

    def list_results(self) -> list[CheckResult]:
        """Return the results in the same order, whichever worker ran which test."""
        return [self.results[owner] for owner in sorted(self.results)]

    def list_own_records(self, store: Store) -> dict[str, Record]:
        """pytest answers for the records of tests and fixtures, and a command for its own."""
        if self.command:
            return {owner: record for owner, record in store.tests.items() if owner == self.command}
        return {owner: record for owner, record in store.tests.items() if not parse_command_name(owner)}

    def is_full(self, store: Store) -> bool:
        """Whether every recorded test that still exists had its turn."""
        accounted = self._finished.union(*self.absences)
        owners = self.list_own_records(store)
        tests = (owner.removesuffix(TEARDOWN_SUFFIX) for owner in owners if not parse_fixture_name(owner))
        return not self.narrowed and all(test in accounted or test + TEARDOWN_SUFFIX in accounted for test in tests)

    def find_removed_owners(self, store: Store) -> set[str]:
        """A fixture is gone when a whole run did without it."""
        gone = set(self.absences.gone)
        if self.is_full(store) and not (self.absences.skipped or self.deselected):
            unseen = self.list_own_records(store).keys() - self.results.keys()
            gone |= {
                owner for owner in unseen if (name := parse_fixture_name(owner)) and name not in self._unused_fixtures
            }
        return gone


def _rank_severity(result: CheckResult) -> tuple[bool, int, str]:
    return result.passed, len(result.findings + result.drift), repr(result.record)
