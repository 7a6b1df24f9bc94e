"""Gives each test a stand-in of its own, and reports the 400s that an application may swallow."""

import warnings
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from threading import Lock

import pytest

from prefix_snapshot._offline import Offline, StandIn, refusals, rejections
from prefix_snapshot._plugin.options import is_on
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._rules.catalog import make_finding

_NAME = "prefix-snapshot-stand-in"


class OfflinePlugin:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._stand_in: StandIn | None = None
        self._offline = Offline(self._current)
        self._for_all_tests = False
        self._lock = Lock()

    def start_for_all_tests(self) -> None:
        if not self._for_all_tests:
            self._for_all_tests = True
            # pytest-recording would delete each cassette first, and no answer of the stand-in is saved in its place.
            if self._config.getoption("record_mode", None) == "rewrite":
                self._config.option.record_mode = "all"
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
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        yield
        for problem, rule in rejections(self._stand_in).items() if self._stand_in else ():
            self._report(f"the offline stand-in answered 400: {problem}", rule, item)
        if self._stand_in and (refused := refusals(self._stand_in)):
            pytest.fail("\n".join(map(escape_for_log, refused)), pytrace=False)

    def _report(self, message: str, rule: str | None, item: pytest.Item) -> None:
        """Report a refused request as a warning, because the test may be about this very error."""
        if not is_on(self._config):
            # This bypasses the warning filters, which could turn the warning into a failure.
            warning = warnings.WarningMessage(
                pytest.PytestWarning(escape_for_log(message)), pytest.PytestWarning, str(item.path), 0
            )
            fields = {"warning_message": warning, "when": "runtest", "nodeid": item.nodeid, "location": None}
            item.ihook.pytest_warning_recorded.call_historic(kwargs=fields)
        elif rule is None:
            from prefix_snapshot._plugin.checking import OTHER_FINDINGS

            item.stash.setdefault(OTHER_FINDINGS, []).append(make_finding("request-rejected", message, group=message))

    def _current(self) -> StandIn:
        with self._lock:
            self._stand_in = self._stand_in or StandIn()
            return self._stand_in


def get_offline_plugin(config: pytest.Config) -> OfflinePlugin:
    plugin: OfflinePlugin | None = config.pluginmanager.get_plugin(_NAME)
    if plugin is None:
        plugin = OfflinePlugin(config)
        config.pluginmanager.register(plugin, _NAME)
    return plugin
