"""The one process of a run that gathers results, gives the verdict and writes files."""

from collections.abc import Generator
from typing import Any

import pytest

from prefix_snapshot._plugin.output import Output
from prefix_snapshot._plugin.worker import WORKER_OUTPUT, Worker
from prefix_snapshot._store.records import Store
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.results import WorkerPayload
from prefix_snapshot._suite.run import Absences, Run
from prefix_snapshot._suite.run_checks import RunCheck
from prefix_snapshot._suite.verdict import RunProbe, Verdict, reach_verdict

_NODE_ID = "prefix-snapshot"


class Controller:
    def __init__(self, project: Project, store: Store, worker: Worker, probe: RunProbe | None) -> None:
        self.checks: list[RunCheck] = []
        self._project = project
        self._store = store
        self._worker = worker
        self._probe = probe
        self._run = Run()
        self._output = Output(project)
        self._verdict: Verdict | None = None

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        session.config.pluginmanager.register(self._output.repeats)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._run.has_failed_tests |= report.failed
        if payload := WorkerPayload.taken_from(report):
            self._run.add(payload)
            if report.failed:
                self._output.explain(report, payload.results)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if final_report := getattr(node, "workeroutput", {}).get(WORKER_OUTPUT):
            self._add_final_report(final_report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        option = session.config.option
        if option.collectonly or option.setuponly or option.setupplan:
            return (yield)
        try:
            result = yield
        except BaseException:
            self._run.narrowed = True
            self._give_verdict(session, interrupted=not session.shouldfail)
            raise
        self._give_verdict(session, interrupted=not session.testscollected and not self._project.settings.prune)
        return result

    def pytest_sessionfinish(self) -> None:
        self._output.withdraw_explanations()

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._verdict:
            self._output.summarise(self._verdict, terminalreporter)

    def _add_final_report(self, final_report: dict[str, Any]) -> None:
        run = self._run
        gone, skipped = run.absences
        run.absences = Absences(sorted({*gone, *final_report["gone"]}), [*skipped, *final_report["skipped"]])
        run.unattributed_requests.update(final_report["unattributed_requests"])
        run.deselected |= final_report["deselected"]
        for name, data in final_report["gathered"].items():
            run.gathered[name].append(data)

    def _give_verdict(self, session: pytest.Session, *, interrupted: bool) -> None:
        config = session.config
        self._add_final_report(self._worker.build_final_report())
        picked = config.option.keyword or config.option.deselect or config.getoption("lf", False)
        self._run.narrowed |= bool(picked) or any("::" in argument for argument in config.args)
        self._verdict = reach_verdict(
            self._run, self._store, self._project, self._probe, self.checks, interrupted=interrupted
        )
        self._output.publisher.write_files(self._verdict, self._run)
        if failure := self._output.failure(self._verdict):
            _fail_as_a_test(session, failure)


def _fail_as_a_test(session: pytest.Session, message: str) -> None:
    """Report a failure as one more test.

    With an exit status alone, the summary would say "passed", and JUnit would not know.
    """
    session.testscollected += 1
    hook, location = session.config.hook, (_NODE_ID, None, _NODE_ID)
    hook.pytest_runtest_logstart(nodeid=_NODE_ID, location=location)
    hook.pytest_runtest_logreport(report=pytest.TestReport(_NODE_ID, location, {}, "passed", None, "setup"))
    hook.pytest_runtest_logreport(report=pytest.TestReport(_NODE_ID, location, {}, "failed", message, "call"))
    hook.pytest_runtest_logreport(report=pytest.TestReport(_NODE_ID, location, {}, "passed", None, "teardown"))
    hook.pytest_runtest_logfinish(nodeid=_NODE_ID, location=location)
