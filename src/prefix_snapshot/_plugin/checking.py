"""Fails a test on its error findings, and sends its result on."""

import os
from collections.abc import Generator

import pytest

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._plugin.ids import id_of
from prefix_snapshot._plugin.recording import RequestRecorder
from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._report import text
from prefix_snapshot._suite.checker import Checker
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.request_log import RequestLog
from prefix_snapshot._suite.results import CheckResult, WorkerPayload

OTHER_FINDINGS = pytest.StashKey[list[Finding]]()
"""The stand-in's findings about the phase of a test that has just run."""


class TestChecker:
    def __init__(
        self, project: Project, recording: RequestRecorder, checker: Checker, controller_pid: int | None
    ) -> None:
        self._project = project
        self._recording = recording
        self._checker = checker
        self._controller_pid = controller_pid
        self._payload = WorkerPayload()
        self._prefixes: list[Prefix] = []
        self._sent: set[str] = set()
        self._result: CheckResult | None = None
        """The result of the phase that has just run.

        It is held until the report says whether the test itself passed.
        """
        self._failure: BaseException | None = None
        self._failed_attempts: dict[str, CheckResult] = {}
        self._in_call = False
        recording.on_fixture_done = self._fixture_done

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        """Failing here, and not in a report, makes it FAILED and lets xfail, JUnit and reruns work as usual."""
        self._in_call = True
        try:
            yield
        finally:
            self._in_call = False
            self._check_phase(self._recording.test, item)
        self._fail_on_errors()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None]:
        try:
            yield
        finally:
            self._check_phase(self._recording.teardown, item)
        self._fail_on_errors()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        # A TestCase keeps its own failure back until here.
        failed_by_us = call.excinfo is not None and call.excinfo.value is self._failure
        result, self._result, self._failure = self._result, None, None
        passed = report.passed or bool(failed_by_us and result and self._counts_as_passed(result, report))
        payload, test = self._payload, self._recording.test
        # A subtest's report comes while the test still runs, and skipping one does no harm.
        if test and not passed and (report.failed or not self._in_call):
            test.passed = False
        if result:
            payload.results.append(result if test and test.passed else _mark_failed(result, test))
        if call.when == "teardown":
            payload.finished, payload.teardown_failed = id_of(self._project, item), not passed
        if not passed:
            payload.unused_fixtures += getattr(item, "fixturenames", ())
        if payload.results or payload.finished:
            self._send(report)
        return report

    def _counts_as_passed(self, result: CheckResult, report: pytest.TestReport) -> bool:
        """Whether a test that failed on our findings alone counts for the store.

        `xfail` may expect a break, but never drift.
        """
        if hasattr(report, "wasxfail"):
            if self._project.settings.update:
                result.findings = []
                return self._checker.has_record(result.owner)
            if not any(finding.rule == "snapshot-drift" and finding.severity == "error" for finding in result.drift):
                return False
            report.outcome = "failed"
            del report.wasxfail
        self._failed_attempts[result.owner] = result
        return report.failed

    def _check_phase(self, log: RequestLog | None, item: pytest.Item) -> None:
        if log and self._checker.has_work(log):
            names = getattr(item, "fixturenames", ())
            fixtures = [
                fixture for definition, fixture in self._recording.fixtures.items() if definition.argname in names
            ]
            others, item.stash[OTHER_FINDINGS] = item.stash.get(OTHER_FINDINGS, []), []
            self._result, prefixes = self._checker.check(log, fixtures, others)
            self._prefixes += prefixes
            # What one attempt sent, production can send. A rerun that goes well does not take it back.
            if attempt := self._failed_attempts.get(log.owner):
                self._result.findings, self._result.drift = attempt.findings, attempt.drift
                self._result.is_volatile |= attempt.is_volatile
                # Some rerun plugins drop the reports of a failed attempt.
                self._sent.clear()

    def _fail_on_errors(self) -> None:
        __tracebackhide__ = True
        if not (self._result and self._recording.test and self._recording.test.passed):
            return
        findings = self._result.findings + ([] if self._project.settings.update else self._result.drift)
        if errors := [text.format_headline(finding) for finding in findings if finding.severity == "error"]:
            self._failure = pytest.fail.Exception("\n".join(text.truncate_lines(errors, "errors")), pytrace=False)
            raise self._failure

    def _fixture_done(self, log: RequestLog) -> None:
        if self._checker.has_work(log):
            result, prefixes = self._checker.check(log, self._recording.fixtures.values())
            self._payload.results.append(result if log.passed else _mark_failed(result, log))
            self._prefixes += prefixes

    def _send(self, report: pytest.TestReport) -> None:
        self._payload.prefixes = list(
            {prefix.hash: prefix for prefix in self._prefixes if prefix.hash not in self._sent}.values()
        )
        # A rerun plugin drops the teardown report of a failed attempt.
        if report.when == "call":
            self._sent.update(prefix.hash for prefix in self._payload.prefixes)
        self._payload.attach_to(report, leaves_process=os.getpid() != self._controller_pid)
        self._payload, self._prefixes = WorkerPayload(), []


def _mark_failed(result: CheckResult, log: RequestLog | None) -> CheckResult:
    """A test's own failure is what its author needs to see. If it asserted on the hit rate, our findings explain it."""
    result.passed = False
    if not (log and log.is_asserted_on):
        result.findings, result.drift = [], []
    return result
