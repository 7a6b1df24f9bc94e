"""The part of the probe that lives in a repeated run. It only reports which prefixes were sent."""

import json
import pickle
from collections.abc import Generator
from pathlib import Path

import pytest

from prefix_snapshot._plugin import options
from prefix_snapshot._plugin.ids import id_of
from prefix_snapshot._suite import probe_factors
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.results import WorkerPayload
from prefix_snapshot._suite.run import Run

ORDERS, ANSWER = "orders.json", "run.pickle"
# Options of pytest and other plugins that would write a file, stop early, wait for input or start workers.
_NEUTRAL = {
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "log_file", "allure_report_dir", "inline_snapshot")),
    **dict.fromkeys(("lf", "failedfirst", "stepwise", "usepdb", "trace", "update_snapshots", "json_report"), False),
    **dict.fromkeys(("maxfail", "numprocesses", "reruns"), 0),
    "dist": "no",
}


class ProbedRun:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        orders = json.loads((self._folder / ORDERS).read_bytes())
        self._tests = set(orders["tests"])
        self._run = Run()
        self.project: Project | None = None
        probe_factors.apply_in_process(orders["factors"])

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        given = vars(config.option)
        given |= {name: value for name, value in _NEUTRAL.items() if name in given}
        given |= dict.fromkeys(options.IMPLYING) | {"prefix_snapshot": True, "basetemp": self._folder / "temporary"}
        # Cassettes must not take in the stand-in's replies.
        given |= {name: "none" for name in ("record_mode", "vcr_record") if given.get(name) not in (None, "once")}
        return (yield)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        assert self.project
        items[:] = [item for item in items if id_of(self.project, item) in self._tests]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if payload := WorkerPayload.taken_from(report):
            self._run.add(payload)

    def pytest_sessionfinish(self) -> None:
        (self._folder / ANSWER).write_bytes(pickle.dumps(self._run))
