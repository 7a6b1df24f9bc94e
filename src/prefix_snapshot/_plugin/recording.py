"""Gives each captured request to the test or the fixture that sent it."""

from collections import Counter
from collections.abc import Callable, Generator
from typing import Any

import pytest

from prefix_snapshot._capture import Capture
from prefix_snapshot._capture.watching import parse_watch
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._core.finding import Location
from prefix_snapshot._plugin.background import ThreadOwners
from prefix_snapshot._plugin.ids import id_of, id_of_fixture
from prefix_snapshot._plugin.markers import Node, read_declared_invalidations, read_marker_options
from prefix_snapshot._plugin.options import FIXTURES
from prefix_snapshot._plugin.relays import RelayedCalls
from prefix_snapshot._providers.routes import is_llm_route
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._suite.coverage.files import python_files
from prefix_snapshot._suite.marker_options import MarkerOptions
from prefix_snapshot._suite.owners import IMPORT_SUFFIX, TEARDOWN_SUFFIX
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.request_log import RequestLog


class RequestRecorder:
    """The current owner is the same for the whole process, because a ContextVar is empty in new threads."""

    def __init__(self, project: Project, every_test: bool) -> None:
        root = project.settings.root
        watches = [parse_watch(line, root, lambda: python_files(project)) for line in project.settings.config.watch]
        self.capture = Capture(is_llm_route, self._record_captured, root, self.report_failure, watches)
        self.test: RequestLog | None = None
        self.teardown: RequestLog | None = None
        self.fixtures: dict[pytest.FixtureDef[Any], RequestLog] = {}
        """The fixtures wider than a test that are set up now."""
        self.on_fixture_done: Callable[[RequestLog], None] = lambda log: None
        self.unattributed_requests: Counter[str] = Counter()
        """How many requests came after their test had ended, by the test's id. Those outside any test are under ""."""
        self.failures: set[str] = set()
        """Messages about calls that went unrecorded, and that belong to no test."""
        self.on_request: Callable[[Exchange], None] = lambda exchange: None
        self._project = project
        self._every_test = every_test
        self._owners: list[RequestLog] = []
        self._threads = ThreadOwners()
        self._relays: RelayedCalls | None = None
        """None until a test has started a process."""
        self._imports: dict[str, RequestLog] = {}

    def watch(self, item: pytest.Item) -> RequestLog:
        if self.test is None:
            self._threads.note(None)
            self.test = self._start_log(id_of(self._project, item), item)
            self._owners = [self.test]
            self.capture.start()
            self.capture.start_episode()
            if self._relays:
                self._relays = RelayedCalls()
            while self._imports:
                _, log = self._imports.popitem()
                log.test = self.test.owner
                self.on_fixture_done(log)
        return self.test

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        self.test = self.teardown = None
        problem = None
        if self._every_test or not FIXTURES.isdisjoint(getattr(item, "fixturenames", ())):
            try:
                self.watch(item)
            except pytest.fail.Exception as failure:
                problem = failure
        # Other plugins' teardown counts on their setup having run.
        yield
        if problem:
            raise problem

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        if self.test:
            self.teardown = RequestLog(
                self.test.owner + TEARDOWN_SUFFIX, self.test.owner, self.test.marker_options, [], self._project
            )
            self._owners = [self.teardown]
        try:
            yield
        finally:
            self._owners = []
            if self.test:
                self._threads.note(self.test.owner)
            if not self._every_test:
                self.capture.stop()

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        if fixturedef.scope == "function" or self.test is None:
            return (yield)
        log = self.fixtures[fixturedef] = self._start_log(
            id_of_fixture(self._project, fixturedef, request), request.node
        )
        self._owners.append(log)
        try:
            return (yield)
        except BaseException:
            log.passed = False
            raise
        finally:
            self._owners.pop()
            self._threads.note(None)
            # Finalizers run last in, first out, so this one precedes the fixture's own teardown.
            request.addfinalizer(lambda: self._owners.append(log))

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        if log := self.fixtures.pop(fixturedef, None):
            self._owners = [owner for owner in self._owners if owner is not log]
            self.on_fixture_done(log)

    def _start_log(self, owner: str, node: Node) -> RequestLog:
        try:
            return RequestLog(
                owner,
                self.test.owner if self.test else owner,
                read_marker_options(node),
                read_declared_invalidations(node),
                self._project,
            )
        except InputError as error:
            message = str(error)
        pytest.fail(message, pytrace=False)

    def follow_child(self) -> Callable[[Exchange], None]:
        """Return the function that records the requests of a process which is being started now.

        The process of a wider fixture is like a background worker: it works for the test that is running.
        """
        is_started_by_test = any(owner in (self.test, self.teardown) for owner in self._owners[-1:])
        starter = self.test.owner if self.test and is_started_by_test else None
        caller = self.capture.application.innermost_frame()
        self._relays = self._relays or RelayedCalls()

        def record(exchange: Exchange) -> None:
            exchange.caller = caller
            if not (self._relays and self._relays.is_second_view(exchange, is_proxied=True)):
                self._record(exchange, "process", starter, is_worker=False)

        return record

    def _record_captured(self, exchange: Exchange) -> None:
        if not (self._relays and self._relays.is_second_view(exchange, is_proxied=False)):
            self._record(exchange, "thread", self._threads.starter(), is_worker=self._threads.is_worker())

    def _record(self, exchange: Exchange, sender: str, starter: str | None, *, is_worker: bool) -> None:
        """`starter` is the test that started the sending thread or process, if the sender may have outlived it."""
        owners = self._owners[-1:]
        is_late = starter and not (owners and self.test and starter == self.test.owner)
        if owners and (not is_late or is_worker):
            owners[0].add(exchange)
            self.on_request(exchange)
        elif starter:
            self.unattributed_requests[starter] += 1
            self.failures.add(f"a request was not recorded: its {sender} had outlived {starter}")
        elif file := self.capture.application.find_importing_file():
            owner = file + IMPORT_SUFFIX
            self._imports.setdefault(owner, RequestLog(owner, owner, MarkerOptions(), [], self._project)).add(exchange)
            self.on_request(exchange)
        else:
            self.unattributed_requests[""] += 1
            self.failures.add("a request was not recorded: it belongs to no test, fixture or import")

    def report_failure(self, message: str) -> None:
        if not (owners := self._owners[-1:]):
            self.failures.add(message)
        elif all(finding.message != message for finding in owners[0].capture_findings):
            application = self.capture.application
            calls = (Location(application.relative(file) or file, line, False) for file, line in application.frames())
            owners[0].capture_findings.append(
                make_finding("capture-failed", message, group=message, location=next(calls, None))
            )
