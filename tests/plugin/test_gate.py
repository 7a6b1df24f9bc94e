"""`prefix-snapshot gate` and `declare`, on real git repositories."""

import os
import shutil
import subprocess

import pytest

from prefix_snapshot._cli import main
from tests.plugin.suite import EDITED, ONE_TEST, PRUNE, REASON, TWO_TESTS
from tests.reviewing import POLICY

RENAMED = TWO_TESTS.replace("def test_", "def test_new_")


def git(*arguments, check=True):
    return subprocess.run(["git", *arguments], check=check, capture_output=True)


def commit():
    git("add", "--all")
    git("commit", "--allow-empty", "--message", "Change")


def land():
    commit()
    git("branch", "--force", "main")


@pytest.fixture
def repository(suite, monkeypatch):
    """A branch off `main`, whose store holds two tests with one prefix."""
    for role in "AUTHOR", "COMMITTER":
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    git("init", "--initial-branch=work")
    (suite.path / ".gitignore").write_text("report.json\n.pytest_cache\n")
    suite.record(TWO_TESTS)
    land()
    return suite


@pytest.fixture
def gate(capsys):
    def run(*arguments, base="main", command="gate"):
        capsys.readouterr()
        status = main([command, "--base", base, *arguments])
        run.output = "".join(capsys.readouterr())
        return status

    return run


def declare_edit(suite, prompt=EDITED, *options):
    suite.prompt(prompt)
    suite.record(None, REASON, *options)


def record_anew(suite):
    for folder in "prefixes", "tests":
        shutil.rmtree(suite.store / folder)
    suite.record()


def test_a_declared_change_passes_and_is_listed(repository, gate):
    assert gate() == 0
    declare_edit(repository)
    declare_edit(repository, EDITED + "More.")
    commit()
    assert gate("--report", "gate.md") == 0
    assert "declared: On purpose (app-one, " in gate.output
    assert "On purpose" in (repository.path / "gate.md").read_text()


def with_renamed_tests(suite):
    suite.write(RENAMED)
    record_anew(suite)


def with_a_moved_store(suite):
    shutil.rmtree(suite.store)
    with_a_second_store(suite)


def with_a_second_store(suite):
    suite.configure("prefix_snapshot_dir = elsewhere")
    suite.record()


def with_the_old_prefix_left_behind(suite):
    shutil.rmtree(suite.store / "tests")
    suite.record(RENAMED)


def with_the_store_deleted(suite):
    shutil.rmtree(suite.store)


def with_the_declaration_deleted(suite):
    suite.record(None, REASON)
    suite.file("invalidations").unlink()


def after_a_declared_edit(suite):
    declare_edit(suite, POLICY + "More.")
    suite.prompt(EDITED)
    with_renamed_tests(suite)


def with_every_message_marker_dropped(suite):
    suite.prompt(POLICY)
    suite.knobs(mark_messages=False)
    record_anew(suite)


def with_every_marker_dropped(suite):
    suite.knobs(mark_messages=False, mark_system=False)
    record_anew(suite)


@pytest.mark.parametrize(
    "hide",
    [
        *(record_anew, with_renamed_tests, with_a_moved_store, with_a_second_store, with_the_old_prefix_left_behind),
        *(with_the_store_deleted, with_the_declaration_deleted, after_a_declared_edit),
        *(with_every_message_marker_dropped, with_every_marker_dropped),
    ],
)
def test_an_undeclared_edit_fails_however_it_got_into_the_store_until_it_is_declared(repository, gate, hide):
    repository.prompt(EDITED)
    hide(repository)
    commit()

    assert gate() == 1
    assert "prefix-snapshot declare --base main" in gate.output
    assert gate("--reason", "Late", command="declare") == 0
    assert gate() == 0
    assert gate("--reason", "Again", command="declare") == 0
    assert gate.output == "nothing to declare\n"


def test_the_gate_shows_the_diff(repository, gate):
    repository.prompt(EDITED)
    record_anew(repository)
    gate()
    assert "system[0], line 45, column 10" in gate.output
    assert gate.output.count("+ Rule 44: double-check") == 1


def test_a_text_edited_by_hand_is_drift_and_needs_a_declaration(repository, gate):
    file = repository.file("texts")
    file.write_text(file.read_text().replace("Rule 44: verify", "Rule 44: double-check"))
    repository.fails("snapshot-drift")
    assert gate() == 1
    assert "double-check" in gate.output


@pytest.mark.parametrize("reuse", [lambda file: None, lambda file: shutil.copy(file, file.with_stem("copy"))])
def test_an_old_declaration_does_not_serve_again(repository, gate, reuse):
    declare_edit(repository)
    old = repository.file("invalidations")
    commit()
    declare_edit(repository, POLICY)
    land()
    repository.prompt(EDITED)
    record_anew(repository)
    reuse(old)

    assert gate() == 1
    gate("--reason", "On purpose", command="declare")
    assert gate() == 0


def test_a_partial_update_is_finished_in_a_later_change(repository, gate):
    declare_edit(repository, EDITED, "-k", "one")
    assert gate() == 0
    land()
    repository.record()
    assert gate() == 0


def test_new_renamed_and_moved_things_need_no_declaration(repository, gate):
    repository.record(f"{RENAMED}\ndef test_other():\n    classify('Why?')", PRUNE)
    git("add", "--all")
    git("mv", "snapshots", "elsewhere")
    assert gate() == 0


@pytest.mark.parametrize("source", [TWO_TESTS, RENAMED], ids=["edit", "edit and rename"])
def test_a_revert_passes(repository, gate, source):
    repository.write(source)
    declare_edit(repository, EDITED, PRUNE)
    assert gate() == 0
    land()
    git("revert", "--no-edit", "HEAD")
    assert gate() == 0
    repository.passes()


def merge_edits_of_two_lines(repository):
    git("branch", "other")
    git("tag", "start")
    declare_edit(repository)
    land()
    git("switch", "other")
    declare_edit(repository, POLICY.replace("Rule 80: verify", "Rule 80: confirm"))
    commit()
    git("merge", "--no-edit", "main")


def test_two_branches_that_edit_different_lines_merge_cleanly_and_pass(repository, gate):
    merge_edits_of_two_lines(repository)
    repository.passes()
    assert gate() == 0
    git("branch", "--force", "main", "start")
    assert gate() == 0


@pytest.mark.parametrize("edit", [("Rule 9: verify", "Rule 9: skip"), ("Rule 80: confirm", "Rule 44: double-check")])
def test_the_declarations_of_a_merge_cover_no_further_edit(repository, gate, edit):
    merge_edits_of_two_lines(repository)
    file = repository.file("texts")
    file.write_text(file.read_text().replace(*edit))
    assert gate() == 1


def test_two_branches_that_edit_one_line_merge_by_the_documented_steps(repository, gate):
    git("branch", "other")
    declare_edit(repository)
    land()
    git("switch", "other")
    declare_edit(repository, POLICY.replace("Rule 44: verify", "Rule 44: confirm"))
    commit()
    assert gate() == 0

    assert git("merge", "main", check=False).returncode == 1
    assert "merge conflict" in repository.run().output
    repository.record(None, "--prefix-reason=Merge two edits")
    commit()

    assert gate() == 0
    repository.passes()


def test_a_change_may_repair_a_base_that_is_damaged(repository, gate):
    repository.file("prefixes").write_text("<<<<<<< HEAD\n")
    land()
    repository.record(None, REASON)
    assert gate() == 0
    assert "damaged at the merge base" in gate.output


def test_shards_must_verify_every_prefix_between_them(repository, gate):
    repository.record(f"{TWO_TESTS}\ndef test_three():\n    ask(prompt=PROMPT.upper())")
    repository.passes("-k", "one", "--prefix-report=1.json")
    repository.passes("-k", "three", "--prefix-report=2.json")

    assert gate("1.json", "2.json") == 0
    assert "verified 2 of 2" in gate.output
    assert gate("1.json") == 1
    assert "no report verified app-three" in gate.output


@pytest.mark.parametrize(
    ("content", "says"),
    [(None, "No such file"), ("{", "not valid JSON"), ("[]", "not a report"), ('{"format": 2}', "of format 1 only")],
)
def test_a_report_that_cannot_be_used(repository, gate, content, says):
    if content:
        (repository.path / "shard.json").write_text(content)
    assert gate("shard.json") == 2
    assert says in gate.output


def test_no_store_at_the_base_passes_and_none_at_all_cannot_be_checked(repository, gate):
    shutil.rmtree(repository.store)
    land()
    assert gate() == 2
    repository.record(ONE_TEST)
    assert gate() == 0


def test_a_base_that_is_unknown_unrelated_or_too_far_back_says_what_to_fetch(repository, gate, monkeypatch, tmp_path):
    assert gate(base="origin/main") == 2
    assert "git fetch origin main:refs/remotes/origin/main" in gate.output
    commit()
    git("clone", "--depth=1", "--no-single-branch", repository.path.as_uri(), str(tmp_path / "clone"))
    git("switch", "--orphan", "unrelated")
    commit()
    assert gate() == 2
    assert "no commit in common" in gate.output

    monkeypatch.chdir(tmp_path / "clone")
    assert gate(base="origin/main") == 2
    assert "git fetch --unshallow" in gate.output
    monkeypatch.chdir(tmp_path)
    assert gate() == 2
    assert "not a git repository" in gate.output
