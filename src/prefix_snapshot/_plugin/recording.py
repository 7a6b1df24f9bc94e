"""Gives each captured request to the test or the fixture that sent it."""

import threading
from collections import Counter
from collections.abc import Callable, Generator
from typing import Any
from weakref import WeakKeyDictionary

import pytest

from prefix_snapshot._capture import Capture
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._plugin.ids import id_of, id_of_fixture
from prefix_snapshot._plugin.markers import Node, marked, marked_excuses
from prefix_snapshot._plugin.options import FIXTURES
from prefix_snapshot._providers import is_llm_route
from prefix_snapshot._suite.project import TEARDOWN, Project
from prefix_snapshot._suite.request_log import RequestLog


class Recording:
    """The current owner is process-wide, since a ContextVar is empty in new threads."""

    def __init__(self, project: Project, every_test: bool) -> None:
        self.capture = Capture(is_llm_route, self._record, project.settings.root)
        self.test: RequestLog | None = None
        self.teardown: RequestLog | None = None
        self.fixtures: dict[pytest.FixtureDef[Any], RequestLog] = {}
        """The fixtures wider than a test that are set up now."""
        self.on_fixture_done: Callable[[RequestLog], None] = lambda log: None
        self.strays: Counter[str] = Counter()
        """Requests that came after their test, by its id. Under "" those that came outside any test."""
        self._project = project
        self._every_test = every_test
        self._owners: list[RequestLog] = []
        self._starters: WeakKeyDictionary[threading.Thread, str | None] = WeakKeyDictionary()

    def watch(self, item: pytest.Item) -> RequestLog:
        if self.test is None:
            self._note_threads(None)
            self.test = self._log(id_of(self._project, item), item)
            self._owners = [self.test]
            self.capture.start()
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
            self.teardown = RequestLog(self.test.owner + TEARDOWN, self.test.owner, self.test.marked, [], self._project)
            self._owners = [self.teardown]
        try:
            yield
        finally:
            self._owners = []
            if self.test:
                self._note_threads(self.test.owner)
            if not self._every_test:
                self.capture.stop()

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        if fixturedef.scope == "function" or self.test is None:
            return (yield)
        log = self.fixtures[fixturedef] = self._log(id_of_fixture(self._project, fixturedef, request), request.node)
        self._owners.append(log)
        try:
            return (yield)
        except BaseException:
            log.passed = False
            raise
        finally:
            self._owners.pop()
            self._note_threads(None)
            # Finalizers run last in, first out, so this one precedes the fixture's own teardown.
            request.addfinalizer(lambda: self._owners.append(log))

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        if log := self.fixtures.pop(fixturedef, None):
            self._owners = [owner for owner in self._owners if owner is not log]
            self.on_fixture_done(log)

    def _log(self, owner: str, node: Node) -> RequestLog:
        try:
            return RequestLog(
                owner, self.test.owner if self.test else owner, marked(node), marked_excuses(node), self._project
            )
        except InputError as error:
            message = str(error)
        pytest.fail(message, pytrace=False)

    def _record(self, exchange: Exchange) -> None:
        owners = self._owners[-1:]
        starter = self._starters.get(threading.current_thread())
        if starter and not (owners and self.test and starter == self.test.owner):
            self.strays[starter] += 1
        elif owners:
            owners[0].add(exchange)
        else:
            self.strays[""] += 1

    def _note_threads(self, test: str | None) -> None:
        """A thread that outlives its test goes on working for that test, unless it is one that serves others."""
        for thread in threading.enumerate():
            if thread not in self._starters:
                self._starters[thread] = test if test and not _serves_others(thread) else None


def _serves_others(thread: threading.Thread) -> bool:
    target = getattr(thread, "_target", None)
    return thread.daemon or getattr(target or thread, "__module__", "").startswith(("concurrent.futures", "anyio"))
