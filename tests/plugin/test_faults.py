"""Crashes, full disks, other plugins and odd ids. Nothing is lost, and no drift is hidden."""

import errno
import os
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from prefix_snapshot._store.folder import StoreFolder
from tests.plugin.suite import EDITED, ONE_TEST, PRUNE, REASON, TWO_TESTS, UPDATE
from tests.reviewing import POLICY

# No SDK, so that worker processes start quickly.
LIGHT = """
import os, pathlib, pytest

PROMPT = pathlib.Path("prompt.md").read_text()

def request(system, question):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    return {"model": "gpt-5.4", "messages": messages}

@pytest.fixture(scope="session", autouse=True)
def warm_up():
    from unittest.mock import MagicMock
    MagicMock().chat.completions.create(**request(PROMPT, "Hi"))

@pytest.mark.xdist_group("all")
@pytest.mark.parametrize("agent", ["a", "b", "c", "d", "e", "f"])
def test_agent(agent, prefix_cache):
    if agent == os.environ.get("CRASH"):
        os._exit(1)
    system = PROMPT if agent < "d" else PROMPT.upper()
    prefix_cache.record(request(system, agent))
"""
XDIST = {"plugins": ["xdist"], "process": True}


class Killed(BaseException):
    pass


def without_declaration_names(files):
    return sorted((path.partition("/")[0] if "invalidations" in path else path, each) for path, each in files.items())


def test_any_worker_count_gives_the_same_verdict_and_files(suite):
    (suite.path / "test_app.py").write_text(LIGHT)
    seen = []
    for workers in ["-n0"], ["-n2"], ["-n3", "--dist=loadgroup"]:
        shutil.rmtree(suite.store, ignore_errors=True)
        suite.prompt(POLICY)
        suite.passes(UPDATE, *workers, **XDIST)
        suite.prompt(EDITED)
        failed = suite.fails("snapshot-drift", *workers, **XDIST)
        assert failed.output.count("+ Rule 44: double-check") == 1
        suite.passes(UPDATE, REASON, *workers, **XDIST)
        seen.append((failed.parseoutcomes(), failed.report, without_declaration_names(suite.files())))
    assert seen[0] == seen[1] == seen[2]


def test_workers_tell_the_controller_which_tests_are_gone(suite):
    (suite.path / "test_app.py").write_text(LIGHT)
    suite.passes(UPDATE, plugins=["xdist"])
    (suite.path / "test_app.py").write_text(LIGHT.replace(', "d", "e", "f"', ""))
    suite.fails("snapshot-drift", "-n2", **XDIST)
    suite.passes(PRUNE, REASON, "-n2", **XDIST)
    assert len(suite.names()) == 1


def test_a_crashed_worker_loses_no_record(suite, monkeypatch):
    (suite.path / "test_app.py").write_text(LIGHT)
    suite.passes(UPDATE, plugins=["xdist"])
    stored = suite.files()
    monkeypatch.setenv("CRASH", "e")
    result = suite.run(UPDATE, PRUNE, REASON, "-n2", **XDIST)
    assert (result.ret, suite.files()) == (1, stored)


def test_two_updates_at_once_both_land(suite):
    for name in "test_a.py", "test_b.py":
        (suite.path / name).write_text(LIGHT.replace("@pytest.mark.xdist_group", "# "))
    command = [sys.executable, "-m", "pytest", "-pprefix_snapshot", UPDATE]
    halves = [["-k", "[a] or [d]"], ["-k", "not [a] and not [d]"]]
    for process in [subprocess.Popen([*command, *half]) for half in halves]:
        assert process.wait() == 0
    suite.passes()
    assert len(suite.names()) == 2


@pytest.mark.parametrize("fault", [Killed(), OSError(errno.ENOSPC, "No space left on device")], ids=["kill", "disk"])
def test_an_update_that_stops_at_any_point_hides_no_drift_and_can_be_finished(suite, monkeypatch, fault):
    suite.write(TWO_TESTS, "test_other.py")
    suite.record(f"{ONE_TEST}\ndef test_two():\n    classify('Why?')")
    suite.prompt(EDITED)
    suite.record(None, REASON, "-k", "other")
    stored = suite.files()
    for allowed in count():
        shutil.rmtree(suite.store)
        for name, content in stored.items():
            StoreFolder(suite.store).write_file(name, content)
        operations = count()

        def failing(original, allowed=allowed, operations=operations):
            def operation(path, *arguments, **options):
                if ".prefixsnap" in f"{path}{arguments}" and next(operations) >= allowed:
                    raise fault
                return original(path, *arguments, **options)

            return operation

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", failing(os.replace))
            patch.setattr(Path, "unlink", failing(Path.unlink))
            stopped = suite.pytester.runpytest_inprocess("-pprefix_snapshot", UPDATE, REASON)
        if stopped.ret == 0:
            break
        assert isinstance(fault, Killed) or "No space left on device" in stopped.stdout.str()
        check = suite.run()
        assert check.ret == 1 or (check.ret == 0 and len(suite.names("invalidations")) == 2)
        suite.record(None, REASON)
        assert "verified 3 of 3" in suite.passes().output
    assert allowed >= 5


def test_a_read_only_store_can_be_checked_and_says_so_on_update(suite, monkeypatch):
    suite.record(ONE_TEST)
    stored, open_file = suite.files(), Path.open

    # Permissions do not stop root, which CI may be.
    def read_only(path, mode="r", *arguments, **options):
        if path.is_relative_to(suite.store) and "r" not in mode:
            raise OSError(errno.EROFS, "Read-only file system")
        return open_file(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", read_only)
    suite.passes()
    suite.write(TWO_TESTS)
    result = suite.run(UPDATE)
    assert (result.ret, suite.files()) == (1, stored)
    result.stdout.fnmatch_lines(["cannot write snapshots/tests/*: Read-only file system"])


def test_ctrl_c_writes_nothing_and_keeps_its_exit_code(suite):
    suite.write(f"{ONE_TEST}\ndef test_two():\n    raise KeyboardInterrupt")
    result = suite.pytester.runpytest_inprocess("-pprefix_snapshot", UPDATE, no_reraise_ctrlc=True)
    assert (result.ret, suite.files()) == (pytest.ExitCode.INTERRUPTED, {})
    assert "nothing was written: the run was interrupted" in result.stdout.str()


def test_only_the_last_attempt_of_a_rerun_counts_and_drift_survives_it(suite):
    suite.write(
        "attempts = []\ndef test_one():\n    attempts.append(1)\n"
        "    ask(prompt=PROMPT if attempts[1:] else 'First try')\n    assert attempts[1:]"
    )
    suite.passes(UPDATE, "--reruns=2", plugins=["rerunfailures"])
    assert b"First try" not in suite.file("prefixes").read_bytes()
    suite.prompt(EDITED)
    result = suite.fails("snapshot-drift", "--reruns=2", plugins=["rerunfailures"])
    assert result.output.count("+ Rule 44") == 1


def test_test_order_changes_no_file(suite):
    suite.record(f"{TWO_TESTS}\ndef test_three():\n    classify('Why?')")
    stored = suite.files()
    suite.pytester.makeconftest("def pytest_collection_modifyitems(items):\n    items.reverse()")
    suite.passes()
    shutil.rmtree(suite.store)
    suite.record()
    assert suite.files() == stored


def test_ids_that_are_long_not_ascii_or_differ_in_case_get_safe_files(suite):
    source = "@pytest.mark.parametrize('id', ['x' * 5000, 'Ü/../ü', 'a', 'A', 'a::b[c]'])\ndef test_{}(id):\n    ask()"
    suite.write(source.format("größe" * 80), "Sub/test_Ü.py")
    suite.write(source.format("x"), "sub/test_ü.py")
    suite.record()
    suite.passes()
    names = suite.files()
    assert len({name.lower() for name in names}) == len(names) == 6
    assert all(len(name.encode()) < 160 and name.count("/") == 1 for name in names)


@pytest.mark.parametrize("has_ini", [True, False])
def test_a_run_from_a_subfolder_finds_the_store(suite, monkeypatch, has_ini):
    if not has_ini:
        (suite.path / "pytest.ini").unlink()
        monkeypatch.syspath_prepend(suite.path)
    suite.write(ONE_TEST, "unit/test_app.py")
    suite.record()
    monkeypatch.chdir(suite.path / "unit")
    assert "verified 1 of 1" in suite.passes().output


def test_a_huge_line_gives_a_short_diff(suite):
    suite.prompt("word " * 400_000)
    suite.record(ONE_TEST)
    suite.prompt("word " * 300_000 + "edit " + "word " * 99_999)
    output = suite.fails("snapshot-drift").output
    assert "column 1500001" in output
    assert len(output) < 3000
