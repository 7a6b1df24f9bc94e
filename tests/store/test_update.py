"""Update, reason and prune."""

import pytest

from tests.plugin.suite import EDITED, ONE_TEST, PRUNE, REASON, TWO_TESTS, UPDATE

CASES = """
@pytest.mark.parametrize("number", range({}))
def test_many(number):
    send([{{"role": "user", "content": "Hi"}}])
"""


def changed(before, after):
    return sorted(path.partition("/")[0] for path in before | after if before.get(path) != after.get(path))


def test_one_edit_that_500_tests_share_is_one_diff_one_file_and_one_declaration(suite):
    suite.record(CASES.format(500))
    stored = suite.files()
    suite.prompt(EDITED)

    result = suite.fails("snapshot-drift")
    result.assert_outcomes(failed=500)
    assert result.output.count("double-check") == 1

    suite.record(None, REASON)
    assert changed(stored, suite.files()) == ["invalidations", "texts"]


def test_a_declaration_holds_the_reason_and_both_hashes(suite):
    old = suite.record(ONE_TEST).report["prefixes"][0]["hash"]
    suite.prompt(EDITED)
    new = suite.record(None, REASON).report["prefixes"][0]["hash"]

    declaration = suite.file("invalidations").read_text()

    assert '"reason": "On purpose"' in declaration
    assert f'{{"prefix": "app-one", "old": "{old}", "new": "{new}"}}' in declaration
    assert suite.passes().report["invalidations"][0]["reason"] == "On purpose"


def test_a_partial_update_breaks_nothing_and_is_finished_without_a_second_reason(suite):
    suite.record(TWO_TESTS)
    suite.prompt(EDITED)

    suite.record(None, REASON, "-k", "one")
    assert suite.names() == ["app-one", "app-one~2"]
    suite.fails("snapshot-drift").assert_outcomes(passed=1, failed=1)

    suite.record()
    assert suite.names() == ["app-one"]
    assert len(suite.names("invalidations")) == 1
    suite.passes()


def test_an_old_declaration_does_not_excuse_the_same_edit_again(suite):
    suite.record(ONE_TEST)
    original = (suite.path / "prompt.md").read_text()
    for prompt in EDITED, original, EDITED:
        suite.prompt(prompt)
        suite.fails("snapshot-drift", UPDATE)
        suite.record(None, REASON)
    assert len(suite.names("invalidations")) == 3


def test_moving_to_another_stored_prefix_needs_a_reason_and_merges_them(suite):
    suite.record(f"{ONE_TEST}\ndef test_two():\n    ask(prompt=KNOBS.get('second', PROMPT.upper()))")
    suite.knobs(second=(suite.path / "prompt.md").read_text())

    suite.fails("snapshot-drift", UPDATE)
    suite.record(None, REASON)
    assert suite.names() == ["app-one"]


def test_parameter_cases_may_swap_prefixes_without_a_reason(suite):
    source = "@pytest.mark.parametrize('prompt', [{}], ids=['a', 'b'])\ndef test_one(prompt):\n    ask(prompt=prompt)"
    suite.record(source.format("PROMPT, PROMPT.upper()"))
    suite.record(source.format("PROMPT.upper(), PROMPT"))
    suite.passes()


def test_a_renamed_test_joins_its_prefix_and_only_prune_deletes_the_old_record(suite):
    suite.record(ONE_TEST)
    suite.write(ONE_TEST.replace("test_one", "test_renamed"))
    assert suite.run().findings == {("snapshot-missing", "error"), ("snapshot-unused", "warning")}

    assert suite.record().findings == {("snapshot-unused", "warning")}
    assert b"test_one" in suite.file("tests").read_bytes()
    suite.passes(PRUNE)
    assert b"test_one" not in suite.file("tests").read_bytes()
    assert (suite.names(), suite.names("invalidations")) == (["app-one"], [])


def test_an_edit_made_along_with_renaming_its_tests_fails_until_pruned_with_a_reason(suite):
    suite.record(ONE_TEST)
    suite.prompt(EDITED)
    suite.record(ONE_TEST.replace("test_one", "test_renamed"))

    result = suite.fails("snapshot-drift", "--junit-xml=junit.xml")
    result.assert_outcomes(passed=1, failed=1)
    assert 'failures="1"' in (suite.path / "junit.xml").read_text()
    assert suite.run("-k", "renamed").ret == 0
    stored = suite.files()
    suite.fails("snapshot-drift", PRUNE)
    assert suite.files() == stored

    suite.passes(PRUNE, REASON)
    assert suite.names() == ["app-renamed"]


@pytest.mark.parametrize(
    ("second", "options"),
    [
        ("def test_two():\n    ask()", ["-k", "one"]),
        ("def test_two():\n    ask()", ["test_app.py::test_one"]),
        ("def test_two():\n    ask()", ["--deselect", "test_app.py::test_two"]),
        ("def test_two():\n    pytest.skip()", []),
        ("def test_two():\n    assert False", []),
        ("def test_two():\n    assert False", ["-x"]),
        ("def test_two(missing):\n    ask()", []),
        ("pytest.skip(allow_module_level=True)", []),
        ("import missing", ["--continue-on-collection-errors"]),
        ("import missing", []),
    ],
)
def test_a_test_that_did_not_get_to_pass_keeps_its_record(suite, second, options):
    suite.record(f"{ONE_TEST}\ndef test_two():\n    ask(prompt=PROMPT.upper())")
    stored = suite.files()
    suite.write(f"{ONE_TEST}\n{second}")

    result = suite.run(UPDATE, PRUNE, REASON, *options)

    assert suite.files() == stored
    assert result.findings <= ({("prefix-unchecked", "warning")} if "skip" in second else set())


def test_last_failed_is_no_evidence_that_a_test_is_gone(suite):
    suite.record(TWO_TESTS)
    suite.write(f"{TWO_TESTS}\ndef test_three():\n    assert False")
    suite.run()
    stored = suite.files()
    assert suite.run("--lf", PRUNE, REASON).findings == set()
    assert suite.files() == stored


def test_the_tests_of_a_deleted_file_are_gone(suite):
    suite.write(ONE_TEST, "test_other.py")
    suite.record(ONE_TEST)
    (suite.path / "test_other.py").unlink()
    assert suite.run().findings == {("snapshot-unused", "warning")}
    suite.fails("snapshot-unused", "--prefix-strict")
    suite.passes(PRUNE)
    assert len(suite.names("tests")) == 1


def test_disabling_a_recorded_test_does_not_hide_an_edit(suite):
    suite.record(ONE_TEST)
    suite.prompt(EDITED)
    suite.write(f"@pytest.mark.prefix_snapshot(enabled=False)\n{ONE_TEST}")
    suite.fails("snapshot-drift")


@pytest.mark.parametrize(
    "source",
    [
        "def test_one():\n    ask()\n    assert False",
        "@pytest.fixture\ndef late():\n    yield\n    assert False\ndef test_one(late):\n    ask()",
        "import unittest\nclass Test(unittest.TestCase):\n    def test_one(self):\n        ask()\n        self.fail()",
        "import unittest\nclass Test(unittest.TestCase):\n    def test_one(self):\n        ask()\n"
        "        with self.subTest():\n            self.fail()",
    ],
    ids=["assertion", "teardown", "TestCase", "subTest"],
)
def test_a_failing_test_is_not_recorded(suite, source):
    suite.write(source)
    result = suite.run(UPDATE)
    assert (result.ret, suite.files()) == (1, {})
    assert "not recorded: 1 test that did not pass" in result.output


def test_a_marker_names_the_prefix_and_renames_a_stored_one(suite):
    suite.record(TWO_TESTS)
    suite.write(f"pytestmark = pytest.mark.prefix_snapshot(name='../Support Agent')\n{TWO_TESTS}")
    suite.record(None, "-k", "one")
    assert suite.names() == ["app-one"]
    suite.record()
    assert suite.names() == ["support-agent"]
    suite.passes()


def test_a_reason_that_is_not_needed_declares_nothing(suite):
    assert "nothing was declared" in suite.record(ONE_TEST, REASON).output
    assert suite.names("invalidations") == []


def test_a_shorter_run_keeps_a_prefix_that_it_did_not_reach_and_a_longer_one_adds_its_own(suite):
    suite.configure("prefix_rules = side-call-uncached=off")
    suite.record(
        """
        def test_one():
            history = ask()
            for prompt in KNOBS.get("agents", []):
                history = ask("Go on.", prompt, history)
        """
    )
    suite.knobs(agents=["You settle invoices."])
    suite.fails("snapshot-missing")
    suite.record()
    suite.knobs()
    assert "verified 1 of 2" in suite.record().output
    assert "verified 1 of 1" in suite.record(None, REASON).output
