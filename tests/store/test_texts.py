"""Each text is stored once, names follow their texts, and a diff shows only what somebody edited."""

import json
import unicodedata

import pytest

from tests.plugin.suite import EDITED, ONE_TEST, PRUNE, REASON, UPDATE
from tests.reviewing import POLICY

TENANTS = """
def test_tenants():
    for number in range(40):
        ask(prompt=PROMPT.replace("\\n", KNOBS["line_end"]) + f"You work for shop{number}x.")
"""


def changed_files(before, after):
    return sorted({path for path, _ in before.items() ^ after.items()})


def test_an_edit_that_many_prefixes_share_changes_one_text_and_adds_one_declaration(suite):
    suite.configure("prefix_rules = prefix-fragmented=off")
    suite.record(
        "@pytest.mark.parametrize('name', ['find', 'refund', 'track'])\ndef test_one(name):\n"
        "    send([{'role': 'user', 'content': 'Hi'}], PROMPT, tools=[{'name': name, 'input_schema': {}}])"
    )
    before = suite.files()
    assert len(suite.names()) == 3
    suite.prompt(EDITED)
    suite.record(None, REASON)
    assert [path.partition("/")[0] for path in changed_files(before, suite.files())] == ["invalidations", "texts"]
    suite.passes()


@pytest.mark.parametrize("line_end", ["\n", " "], ids=["many lines", "one line"])
def test_an_edit_pairs_each_tenant_with_itself(suite, line_end):
    def tenants():
        return {path: content.rpartition(b"shop")[2] for path, content in suite.files().items() if "texts/" in path}

    suite.configure("prefix_rules = prefix-fragmented=off")
    suite.knobs(line_end=line_end)
    suite.record(TENANTS)
    before, prefixes = tenants(), {path: content for path, content in suite.files().items() if "prefixes/" in path}
    suite.prompt(EDITED)

    findings = suite.fails("snapshot-drift").report["findings"]
    assert len(findings) == 40
    assert "You work for" not in json.dumps([finding["edits"] for finding in findings])
    suite.record(None, REASON)
    assert tenants() == before
    assert prefixes.items() <= suite.files().items()


def test_variants_are_named_after_their_tests_parameter(suite):
    suite.configure("prefix_rules = prefix-fragmented=off")
    suite.record(
        "@pytest.mark.parametrize('plan', ['free', 'pro'])\ndef test_one(plan):\n"
        "    ask(prompt=PROMPT + 'z' * len(plan))"
    )
    assert [name.rpartition("-")[2] for name in suite.names()] == ["free", "pro"]


@pytest.mark.parametrize("name", ["客服", "поддержка", "सहायता", "café"])
def test_a_name_may_be_in_any_script(suite, name):
    suite.record(f"@pytest.mark.prefix_snapshot(name={name!r})\n{ONE_TEST}")
    assert suite.names() == [name]
    file = suite.file("prefixes")
    file.rename(file.with_name(unicodedata.normalize("NFD", file.name)))
    suite.passes()


@pytest.mark.parametrize(
    ("other", "cause", "says"),
    [
        (f"Café.\n{POLICY}".replace("\n", "\r\n"), "line-ends", ".gitattributes"),
        (unicodedata.normalize("NFD", f"Café.\n{POLICY}"), "unicode", "normal form"),
    ],
    ids=["CRLF", "NFD"],
)
def test_lines_that_look_alike_get_their_cause(suite, other, cause, says):
    suite.prompt(f"Café.\n{POLICY}")
    suite.record("import pathlib\ndef test_one():\n    ask(prompt=pathlib.Path('prompt.md').read_bytes().decode())")
    suite.prompt(other)
    [finding] = suite.fails("snapshot-drift").report["findings"]
    assert (finding["cause"], says in finding["fix"]) == (cause, True)


def test_a_renamed_test_is_told_to_prune_and_shown_its_edit(suite):
    suite.record(ONE_TEST)
    suite.write(ONE_TEST.replace("test_one", "test_first"))
    [missing] = (finding for finding in suite.run().report["findings"] if finding["rule"] == "snapshot-missing")
    assert PRUNE in missing["fix"]

    suite.prompt(EDITED)
    assert "+ Rule 44: double-check" in suite.fails("snapshot-drift").output
    assert "+ Rule 44: double-check" in suite.fails("snapshot-drift", UPDATE, PRUNE).output
