"""Gathers what `--prefix-coverage` needs while the tests run."""

import asyncio
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from typing import Any

import pytest

from prefix_snapshot._capture.prompt_candidates import PromptCandidateFinder
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._plugin.recording import RequestRecorder
from prefix_snapshot._plugin.worker import Worker
from prefix_snapshot._suite.coverage.call_sites import Line
from prefix_snapshot._suite.coverage.summary import CALL_STACKS, CANDIDATES


class CoverageGathering:
    def __init__(self, recording: RequestRecorder, worker: Worker) -> None:
        self._application = recording.capture.application
        self._finder = PromptCandidateFinder(self._application)
        self._call_stacks: Counter[tuple[tuple[Line, ...], tuple[Line, ...]]] = Counter()
        self._has_requests = False
        recording.on_request = self._count
        worker.gatherers[CANDIDATES] = lambda: [tuple(candidate) for candidate in self._finder.candidates]
        worker.gatherers[CALL_STACKS] = lambda: [(*lines, count) for lines, count in self._call_stacks.items()]

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        self._finder.events.start()
        try:
            return (yield)
        finally:
            self._finder.events.stop()

    def pytest_runtest_logstart(self) -> None:
        self._finder.is_in_test = True

    def pytest_runtest_logfinish(self) -> None:
        self._finder.is_in_test = False
        self._finder.end_test(self._has_requests)
        self._has_requests = False

    def _count(self, exchange: Exchange) -> None:
        self._has_requests = True
        if exchange.is_sent and not exchange.also_seen_as:
            stack = [*filter(None, [exchange.caller]), *self._application.frames()]
            self._call_stacks[self._keep_project_lines(stack), self._keep_project_lines(_waiting_lines())] += 1

    def _keep_project_lines(self, lines: Iterable[Line]) -> tuple[Line, ...]:
        return tuple((name, line) for file, line in lines if (name := self._application.relative(file)))


def _waiting_lines() -> Iterator[Line]:
    with suppress(RuntimeError):  # no event loop runs
        for task in asyncio.all_tasks():
            awaited: Any = task.get_coro()
            while frame := getattr(awaited, "cr_frame", None):
                yield frame.f_code.co_filename, frame.f_lineno
                awaited = awaited.cr_await
