"""Changes that must not get past an update or the gate, and those that nobody made."""

import shutil

import pytest

from tests.plugin.suite import EDITED, ONE_TEST, REASON, UPDATE
from tests.store.repository import commit, gate, git, start_repository

MAIN_AND_SIDE_CALL = """
def test_one():
    def call(prompt, marked):
        messages = [{"role": "user", "content": [text(f"Question {len(prompt)} {marked}", marked)]}]
        claude.messages.create(model="claude-sonnet-4-6", max_tokens=9, system=[text(prompt, True)], messages=messages)

    call(PROMPT.upper(), True)
    call(PROMPT + "Main.", KNOBS.get("marked", True))
"""


def test_a_side_call_does_not_hide_that_a_conversation_lost_its_message_markers(suite, monkeypatch):
    suite.record(MAIN_AND_SIDE_CALL)
    start_repository(suite, monkeypatch)
    suite.knobs(marked=False)

    suite.fails("snapshot-drift", UPDATE)
    suite.record(None, REASON)
    assert gate() == 0
    shutil.rmtree(suite.store / "invalidations")
    assert gate() == 1


@pytest.mark.parametrize("root_has_store", [False, True])
def test_an_edit_recorded_from_another_root_does_not_pass_the_gate(suite, monkeypatch, root_has_store):
    package = suite.path / "packages" / "support"
    suite.write(ONE_TEST, "packages/support/test_support.py")
    (package / "pytest.ini").write_text("[pytest]\npythonpath = ../..\n")
    suite.record(None, str(package))
    if root_has_store:
        suite.record("def test_other():\n    ask(prompt='Another. ' * 900)", "test_app.py")
    start_repository(suite, monkeypatch)

    suite.record()
    assert gate() == 0
    git("clean", "-fd")
    git("checkout", ".")
    suite.prompt(EDITED)
    suite.record()
    assert gate() == 1


def test_a_merge_declares_nothing_for_the_prefixes_of_a_conflicted_module(suite, monkeypatch):
    suite.record(ONE_TEST)
    start_repository(suite, monkeypatch)
    for branch in "first", "second":
        git("checkout", "-b", branch, "main")
        suite.record(f"{ONE_TEST}\ndef test_the_{branch}():\n    ask('{branch}?')")
        commit()
    assert b"CONFLICT" in git("merge", "first", check=False).stdout
    both = "".join(f"\ndef test_the_{branch}():\n    ask('{branch}?')" for branch in ("first", "second"))

    suite.record(ONE_TEST + both, REASON)

    assert suite.names("invalidations") == []
    suite.passes()
