"""Wrong options and damaged files give one message that names them, and nothing is written."""

import pytest

from tests.plugin.suite import EDITED, ONE_TEST, REASON, TWO_TESTS, UPDATE


def refused(suite, says, *options):
    stored = suite.files()
    result = suite.run(*options)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert says in result.output
    assert suite.files() == stored
    return result.output


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("prefix_scope = most", "prefix_scope must be all or static, not 'most'"),
        ("prefix_mask = (", "prefix_mask: '(' is not a regular expression"),
        ("prefix_boundary = x*", "prefix_boundary: 'x*' matches empty text"),
        ("prefix_rules = tool-changed=off", "Did you mean tools-changed?"),
        ("prefix_rules = tools-changed", "the severity of tools-changed must be"),
        ("prefix_store_text = perhaps", "prefix_store_text must be true or false"),
        ("prefix_dynamic_budget = many", "prefix_dynamic_budget must be a whole number"),
        ("prefix_dynamic_budget = -1", "must not be negative"),
        ("prefix_min_hit_rate = 80", "such as 0.8, but is 80"),
        ("prefix_min_hit_rate = nan", "prefix_min_hit_rate must be"),
        ("prefix_snapshot_dir =", "prefix_snapshot_dir is empty"),
        ("prefix_snapshot_dir = prompt.md", "prompt.md is a file"),
    ],
)
def test_a_wrong_ini_value(suite, line, says):
    suite.write(ONE_TEST)
    suite.configure(line)
    refused(suite, says, UPDATE)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ([REASON], "--prefix-reason needs --prefix-snapshot-update"),
        ([UPDATE, "--prefix-reason= "], "needs a reason"),
        (["--prefix-report=out.txt"], "out.txt: its name must end in"),
        (["--prefix-trace=."], "it is a folder"),
        (["--prefix-trace", "test_app.py"], "would overwrite test_app.py"),
    ],
)
def test_a_wrong_option(suite, options, says):
    suite.write(ONE_TEST)
    refused(suite, says, *options)


@pytest.mark.parametrize(
    ("marker", "says"),
    [
        ("prefix_snapshot(nome='a')", "takes name=, scope=, ignore=, enabled="),
        ("prefix_snapshot(name='')", "name must be a string"),
        ("prefix_snapshot(enabled='no')", "enabled must be True or False"),
        ("prefix_snapshot(scope='most')", "scope must be all or static"),
        ("prefix_snapshot(ignore=['nonsense'])", "there is no rule 'nonsense'"),
        ("prefix_invalidation", "needs a reason"),
        ("prefix_invalidation('why', rules=['snapshot-drift'])", "rules must name some of"),
        ("prefix_invalidation('why', times=0)", "times must be a whole number from 1"),
    ],
)
def test_a_wrong_marker_stops_its_own_test_only(suite, marker, says):
    suite.write(f"@pytest.mark.{marker}\n{TWO_TESTS}")
    result = suite.run(UPDATE)
    result.assert_outcomes(passed=1, errors=1)
    assert says in result.output


def conflicted(content):
    head, line, rest = content.split(b"\n", 2)
    return b"\n".join([head, b"<<<<<<< HEAD", line, b"=======", line, b">>>>>>> theirs", rest])


@pytest.mark.parametrize(
    ("folder", "damage", "says"),
    [
        ("prefixes", conflicted, "it holds a merge conflict"),
        ("texts", conflicted, "it holds a merge conflict"),
        ("texts", lambda content: content[: content.rindex(b"| ")], "cut short"),
        ("texts", None, "it is missing"),
        ("prefixes", lambda content: content[: content.rindex(b'{"part"')], "cut short"),
        ("prefixes", lambda content: b"", "it is empty"),
        ("prefixes", lambda content: content.decode().encode("utf-16"), "line 1 is not UTF-8"),
        ("prefixes", None, "it is missing"),
        ("tests", conflicted, "it holds a merge conflict"),
        ("tests", lambda content: content[:-20], "line 2 is not a JSON object"),
        ("tests", lambda content: content.removesuffix(b"# end\n") + content.partition(b"\n")[2], "two records of"),
    ],
)
def test_a_damaged_file_is_named_and_only_an_update_with_a_reason_replaces_it(suite, folder, damage, says):
    suite.record(ONE_TEST)
    file = suite.file(folder)
    intact = file.read_bytes()
    file.write_bytes(damage(intact)) if damage else file.unlink()

    for options in (), (UPDATE,):
        assert f"snapshots/{folder}/{file.name}" in refused(suite, says, *options)
    suite.record(None, REASON)

    assert file.read_bytes() == intact
    assert len(suite.names("invalidations")) == ((folder, damage) != ("tests", conflicted))


def test_a_damaged_file_is_not_replaced_from_some_of_its_tests(suite):
    suite.record(TWO_TESTS)
    suite.file("prefixes").write_bytes(b"")
    stored = suite.files()
    result = suite.run(UPDATE, REASON, "-k", "one")
    assert (result.ret, suite.files()) == (1, stored)
    assert "running all its tests" in result.output


def test_a_newer_format_is_never_replaced(suite):
    suite.record(ONE_TEST)
    file = suite.file("prefixes")
    file.write_bytes(file.read_bytes().replace(b"format 3", b"format 4"))
    refused(suite, "Upgrade pytest-prefix-snapshot", UPDATE, REASON)


@pytest.mark.parametrize(
    "saved",
    [
        lambda content: content.replace(b"\n", b"\r\n"),
        lambda content: b"\xef\xbb\xbf" + content,
        lambda content: content.replace(b"\n", b" \n\n"),
        lambda content: content.rstrip(),
    ],
    ids=["CRLF", "BOM", "blanks", "no final newline"],
)
def test_a_store_that_an_editor_or_git_touched_reads_the_same_and_is_left_alone(suite, saved):
    suite.record(ONE_TEST)
    suite.prompt(f" {EDITED}\r\n\n\t")
    suite.record(None, REASON)
    for path, content in suite.files().items():
        (suite.store / path).write_bytes(saved(content))
    stored = suite.files()

    suite.passes()
    suite.passes(UPDATE)
    assert suite.files() == stored
