import importlib
import importlib.util
import sys
from importlib.machinery import SourceFileLoader

import pytest

from prefix_snapshot._capture.imports import when_imported

NAME = "watched_module"


@pytest.fixture(autouse=True)
def _module_on_path(tmp_path, monkeypatch):
    (tmp_path / f"{NAME}.py").write_text("marks = []\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop(NAME, None)


def watch(mark):
    def patch(module):
        module.marks.append(mark)
        return lambda: module.marks.remove(mark)

    return when_imported(NAME, patch)


def test_a_loaded_module_is_patched_at_once():
    module = importlib.import_module(NAME)
    undo = watch("a")
    assert module.marks == ["a"]
    undo()
    undo()
    assert module.marks == []


def test_several_watchers_wait_for_the_import_and_leave_no_trace():
    finders = list(sys.meta_path)
    undos = [watch("a"), watch("b")]
    assert importlib.util.find_spec(NAME).loader.get_source(NAME) == "marks = []\n"
    assert NAME not in sys.modules
    module = importlib.import_module(NAME)
    assert module.marks == ["a", "b"]
    assert type(module.__loader__) is type(module.__spec__.loader) is SourceFileLoader
    for undo in undos:
        undo()
    assert (module.marks, sys.meta_path) == ([], finders)


def test_a_module_that_is_forgotten_and_imported_again():
    undo = watch("a")
    first = importlib.import_module(NAME)
    del sys.modules[NAME]
    second = importlib.import_module(NAME)
    assert first is not second
    assert (first.marks, second.marks) == (["a"], ["a"])
    undo()
    assert (first.marks, second.marks) == ([], [])


def test_a_spec_found_before_the_undo_loads_unpatched():
    undo = watch("a")
    spec = importlib.util.find_spec(NAME)
    undo()
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert module.marks == []


def test_a_missing_module_stays_missing():
    undo = when_imported("absent_module", pytest.fail)
    assert importlib.util.find_spec("absent_module") is None
    undo()
