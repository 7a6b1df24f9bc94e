"""Keeps pytest from printing one cause hundreds of times. Only the terminal changes: every test still fails."""

from collections.abc import Generator, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from prefix_snapshot._text import pluralize

VERBOSE = "-vv"
"""The flag that shows every failure. It is not -v, which many projects always pass."""

_SHOWN = 3
_DEFAULT_REPORT_CHARACTERS = "fE"


def shows_all(config: pytest.Config) -> bool:
    """A -q in the project's `addopts` does not count against the flag."""
    return config.get_verbosity() + int(config.getoption("quiet", 0)) >= VERBOSE.count("v")


class RepeatedFailures:
    def __init__(self) -> None:
        self._causes: dict[tuple[str, str | None], Hashable] = {}
        self._all: list[Any] = []
        self._shown: list[Any] = []

    def add(self, report: pytest.TestReport, cause: Hashable) -> None:
        """Note a test that failed on our findings alone."""
        self._causes[report.nodeid, report.when] = cause

    def note(self) -> str:
        hidden = len(self._all) - len(self._shown)
        return f"{pluralize(hidden, 'more test')} failed for these causes: {VERBOSE} shows each" if hidden else ""

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_terminal_summary")
    def pytest_terminal_summary_outside(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """pytest prints its failures before other plugins' summaries, and its list of them afterwards."""
        self._all = terminalreporter.stats.get("failed", [])
        self._shown = self._all if shows_all(terminalreporter.config) else self._representatives()
        with _showing_only(terminalreporter, self._shown):
            return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True, specname="pytest_terminal_summary")
    def pytest_terminal_summary_inside(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """Other plugins see every failure, and so does a list that -r asks for."""
        with _showing_only(terminalreporter, self._all):
            yield
        if self._all and terminalreporter.config.option.reportchars != _DEFAULT_REPORT_CHARACTERS:
            terminalreporter.stats["failed"] = self._all

    def _representatives(self) -> list[Any]:
        ours = [report for report in self._all if (report.nodeid, report.when) in self._causes]
        if len(ours) <= _SHOWN + 1:
            return self._all
        firsts: dict[Hashable, Any] = {}
        for report in ours:
            firsts.setdefault(self._causes[report.nodeid, report.when], report)
        hidden = set(map(id, ours)) - set(map(id, [*firsts.values()][:_SHOWN]))
        return [report for report in self._all if id(report) not in hidden]


@contextmanager
def _showing_only(terminal: pytest.TerminalReporter, failures: list[Any]) -> Iterator[None]:
    if not failures:
        yield
        return
    earlier, terminal.stats["failed"] = terminal.stats["failed"], failures
    try:
        yield
    finally:
        terminal.stats["failed"] = earlier
