"""Gives each test a stand-in of its own, and fails it on a call that the stand-in had to refuse."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from threading import Lock

import pytest

from prefix_snapshot._offline import Offline, StandIn, refusals
from prefix_snapshot._report.inert import inert

_NAME = "prefix-snapshot-stand-in"


class StandingIn:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._stand_in: StandIn | None = None
        self._offline = Offline(self._current)
        self._for_all_tests = False
        self._lock = Lock()

    def start_for_all_tests(self) -> None:
        if not self._for_all_tests:
            self._for_all_tests = True
            self._offline.start()
            self._config.add_cleanup(self._offline.stop)

    @contextmanager
    def for_this_test(self) -> Iterator[StandIn]:
        self._offline.start()
        try:
            yield self._current()
        finally:
            self._offline.stop()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None]:
        self._stand_in = None
        yield

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None]:
        """The application may have swallowed the 400."""
        yield
        if self._stand_in and (refused := refusals(self._stand_in)):
            pytest.fail("\n".join(map(inert, refused)), pytrace=False)

    def _current(self) -> StandIn:
        with self._lock:
            self._stand_in = self._stand_in or StandIn()
            return self._stand_in


def standing_in(config: pytest.Config) -> StandingIn:
    plugin: StandingIn | None = config.pluginmanager.get_plugin(_NAME)
    if plugin is None:
        plugin = StandingIn(config)
        config.pluginmanager.register(plugin, _NAME)
    return plugin
