"""Finds the recorded tests that are gone. A test that was only deselected, skipped or failed is not gone."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._plugin.ids import id_of
from prefix_snapshot._plugin.markers import read_marker_options
from prefix_snapshot._store.records import function_of, module_of
from prefix_snapshot._suite.owners import TEARDOWN_SUFFIX, parse_fixture_name
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.run import Absences


class Collection:
    def __init__(self, config: pytest.Config, project: Project, recorded: Iterable[str]) -> None:
        self._config = config
        self._project = project
        self._recorded = recorded
        self._items: dict[str, pytest.Item] = {}
        self._collected: set[str] = set()
        self._incomplete: set[str] = set()
        self._skipped: set[str] = set()

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items[id_of(self._project, item)] = item

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        module = self._project.settings.id_prefix + module_of(report.nodeid)
        (self._collected if report.passed else self._incomplete).add(module)
        if report.skipped:
            self._skipped.add(module)

    def absences(self) -> Absences:
        root = self._project.settings.root
        exists = cache(lambda module: (root / module).exists())
        fully_collected = set() if self._config.getoption("lf", False) else self._collected - self._incomplete
        picked = {self._file_of(argument) for argument in self._config.args if "::" in argument}
        fully_collected = (
            {module for module in fully_collected if (root / module).resolve() not in picked}
            if picked
            else fully_collected
        )
        # With --pyargs, an argument does not name its file.
        fully_collected = set() if picked and self._config.option.pyargs else fully_collected
        # With an empty parameter set, pytest makes one test that it skips. The parameters may be back next time.
        without_parameters = {function_of(test) for test, item in self._items.items() if _has_no_parameters(item)}
        skipped = {
            owner
            for owner in self._recorded
            if module_of(owner) in self._skipped
            or function_of(owner.removesuffix(TEARDOWN_SUFFIX)) in without_parameters
        }
        gone = []
        for owner in self._recorded:
            module, test = module_of(owner), owner.removesuffix(TEARDOWN_SUFFIX)
            if test in self._items:
                is_gone = _is_disabled(self._items[test])
            else:
                is_gone = not exists(module) or (module in fully_collected and not parse_fixture_name(owner))
            if is_gone and owner not in skipped:
                gone.append(owner)
        return Absences(gone, sorted(skipped))

    def _file_of(self, argument: str) -> Path:
        return (self._config.invocation_params.dir / module_of(argument)).resolve()


def _has_no_parameters(item: pytest.Item) -> bool:
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return any(type(value).__name__ == "NotSetType" for value in values)


def _is_disabled(item: pytest.Item) -> bool:
    with suppress(InputError):
        return not read_marker_options(item).enabled
    return False
