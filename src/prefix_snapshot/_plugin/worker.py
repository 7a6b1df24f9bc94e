"""Gathers what a process that runs tests has to report at its end, under xdist or not."""

from collections.abc import Callable
from typing import Any

import pytest

from prefix_snapshot._plugin.collection import Collection
from prefix_snapshot._plugin.recording import RequestRecorder

WORKER_OUTPUT = "prefix_snapshot"


class Worker:
    def __init__(self, collection: Collection, recording: RequestRecorder) -> None:
        self.gatherers: dict[str, Callable[[], object]] = {}
        """Functions that return plain data for `Run.gathered`, by name."""
        self._collection = collection
        self._recording = recording
        self._deselected = False

    def build_final_report(self) -> dict[str, Any]:
        """Return plain data, which is all that xdist can send."""
        absences = self._collection.absences()._asdict()
        gathered = {name: gather() for name, gather in self.gatherers.items()}
        return {
            **absences,
            "unattributed_requests": dict(self._recording.unattributed_requests),
            "deselected": self._deselected,
            "gathered": gathered,
        }

    def pytest_deselected(self) -> None:
        self._deselected = True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput[WORKER_OUTPUT] = self.build_final_report()
