"""What a reviewer reads about a change: all of it, once, with one price and advice that is true."""

import json
import re
import shutil
from xml.etree import ElementTree

import pytest

from prefix_snapshot._cli import main
from tests.plugin.suite import EDITED, ONE_TEST, REASON, UPDATE
from tests.reviewing import POLICY, tool
from tests.store.repository import start_repository

WITH_FIELDS = "def test_one():\n    send([{'role': 'user', 'content': 'Hi'}])"
TOOLS = [tool(name) for name in ("find", "label", "refund", "track", "wrap")]


def section(result):
    return result.output.rpartition("= prefix-snapshot =")[2]


def drift_after(suite, before, after, prompt=POLICY):
    suite.knobs(fields=before)
    suite.record(WITH_FIELDS)
    suite.knobs(fields=after)
    suite.prompt(prompt)
    result = suite.fails("snapshot-drift")
    return result, next(each for each in result.report["findings"] if each["rule"] == "snapshot-drift")


def test_no_part_of_a_change_hides_another(suite):
    edited = [TOOLS[0] | {"description": "Finds a purchase."}, *TOOLS[1:]]
    after = {"tools": edited, "model": "claude-opus-4-6", "tool_choice": {"type": "any"}}
    result, found = drift_after(suite, {"tools": TOOLS}, after, EDITED.replace("Rule 80: verify", "Rule 80: skim"))
    assert "model, settings, tools and system text changed" in found["message"]
    assert [edit["what"].split(",")[0] for edit in found["edits"]] == [
        *("model changed", "tool_choice changed", "tool edited", "system[0]", "system[0]")
    ]
    for word in "claude-opus-4-6", "purchase", "double-check", "skim", "prompt.md:45", "prompt.md:81":
        assert word in section(result)
    assert section(result).count("\n") < 32


def test_tools_are_named_as_added_removed_moved_or_edited(suite):
    find, label, refund, track, _ = TOOLS
    schema = track["input_schema"]
    turned = track | {"input_schema": schema | {"properties": dict(reversed(schema["properties"].items()))}}
    result, found = drift_after(suite, {"tools": TOOLS}, {"tools": [refund, find, label, turned, tool("gift")]})
    assert [(edit["what"], edit["names"]) for edit in found["edits"]] == [
        *(("tool added", "gift"), ("tool removed", "wrap"), ("tool moved", "refund"), ("tool edited", "track"))
    ]
    assert "+ input_schema.properties (keys): note, order" in result.output


def test_another_order_brings_the_advice_to_sort(suite):
    _, found = drift_after(suite, {"tools": TOOLS}, {"tools": TOOLS[::-1]})
    assert found["fix"].startswith("If the order comes from a set")


def test_a_new_line_is_shown_as_a_line(suite):
    result, _ = drift_after(suite, {}, {}, POLICY.replace("Rule 7:", "Be kind.\nRule 7:"))
    assert "+ Be kind.\n" in section(result)
    assert "\\u{" not in section(result)


@pytest.mark.parametrize(
    ("before", "prompt", "says"),
    [
        ("word " * 400_000, "word " * 300_000 + "other " * 100_000, "…"),
        (POLICY, POLICY + "".join(map(chr, range(1, 9))) * 5000, "binary data differs"),
        (POLICY, POLICY.replace("verify", "check"), "more lines"),
    ],
    ids=["a line of 2 MB", "binary", "every line"],
)
def test_a_huge_edit_is_cut_and_says_so(suite, before, prompt, says):
    suite.prompt(before)
    result, _ = drift_after(suite, {}, {}, prompt)
    assert says in section(result)
    assert len(section(result)) < 3000


def test_a_thousand_edited_tools_are_counted(suite):
    tools = [tool(f"step_{number}") for number in range(1000)]
    result, _ = drift_after(suite, {"tools": tools}, {"tools": [each | {"description": "New."} for each in tools]})
    assert "and 995 more tools edited" in section(result)
    assert section(result).count("\n") < 32


def test_a_lost_marker_is_traced_to_its_request_beside_an_uncached_side_call(suite):
    title = "claude.messages.create(model='claude-haiku-4-5', max_tokens=9, messages=[dict(role='user', content='T')])"
    suite.record(f"def test_one():\n    {title}\n    send([dict(role='user', content='Hi')])")
    suite.knobs(mark_system=False, mark_messages=False)
    [found] = [each for each in suite.fails("snapshot-drift").report["findings"] if each["severity"] == "error"]
    assert (found["request"], found["recurring"], found["estimated_tokens_lost"] > 1000) == (2, True, True)


def test_pytest_and_the_gate_give_one_account_and_the_comment_has_it(suite, monkeypatch, capsys):
    def gate(*options):
        capsys.readouterr()
        status = main(["gate", "--base", "main", "--format", "json", "--report", "gate.md", *options])
        return status, json.loads(capsys.readouterr().out), (suite.path / "gate.md").read_text(encoding="utf-8")

    def account(found):
        figures = [value for key, value in found.items() if key.startswith(("estimated", "kept", "lost"))]
        return figures, [(edit["diff"], edit["location"]) for edit in found["edits"]]

    suite.record(ONE_TEST)
    start_repository(suite, monkeypatch)
    suite.prompt(EDITED)
    [in_pytest] = suite.fails("snapshot-drift").report["findings"]
    assert in_pytest["estimated_tokens_lost"] > 2000

    suite.record(None, REASON)
    status, report, comment = gate()
    assert (status, account(report["invalidations"][0]["changes"][0])) == (0, account(in_pytest))
    assert re.search(r"`On purpose`.*```diff.*\n\+ Rule 44: double-check.*written once more", comment, re.DOTALL)

    shutil.rmtree(suite.store / "invalidations")
    status, report, comment = gate()
    assert (status, account(report["findings"][0])) == (1, account(in_pytest))
    assert 'prefix-snapshot declare --base main --reason "why"' in comment


def test_a_date_is_priced_by_the_day(suite):
    suite.write("import datetime\ndef test_one():\n    ask(prompt=f'Today is {datetime.date.today()}. {PROMPT}')")
    result = suite.fails("volatile-prefix", UPDATE)
    assert "once per day" in section(result)
    assert not re.search("on every call|If this is intended", result.output)


def test_one_edit_to_many_prefixes_is_one_cause_and_fails_every_test(suite):
    cases = "@pytest.mark.parametrize('n', range(40))\ndef test_one(n):\n    ask(prompt=f'{PROMPT}Shop {n % 8}')"
    suite.configure("prefix_rules = prefix-fragmented=off")
    suite.record(cases)
    suite.prompt(EDITED)
    result = suite.fails("snapshot-drift", "--junit-xml=junit.xml")
    assert "8 prefixes: system text changed, shared by 40 tests" in result.output
    assert (result.output.count("double-check"), len(result.outlines) < 45) == (1, True)
    assert len([*ElementTree.parse(suite.path / "junit.xml").iter("failure")]) == 40
    assert suite.run("-vv").output.count("FAILED test_app.py::") == 40


def test_one_edit_to_a_template_of_tools_is_one_cause(suite):
    source = """
    @pytest.mark.parametrize("desks", ["billing", "returns", "billing sizes"])
    def test_one(desks):
        text = "Hand the chat over, so that the {} desk can handle the request of this customer."
        tools = [{"name": f"to_{desk}", "description": text.format(desk), "input_schema": {}} for desk in desks.split()]
        send([{"role": "user", "content": "Hi"}], tools=tools)
    """
    suite.configure("prefix_rules = prefix-fragmented=off")
    suite.record(source)
    suite.write(source.replace("handle", "resolve"))
    assert "3 prefixes: tools changed, shared by 3 tests" in suite.fails("snapshot-drift").output


def test_warnings_are_grouped_by_rule_until_a_flag_asks_for_all(suite):
    models = ", ".join(f"'claude-{name}-4-{minor}'" for name in ("sonnet", "opus", "haiku") for minor in (5, 6))
    toy = "send([dict(role='user', content='Hi')], 'Be brief.', model=model)"
    output = section(suite.record(f"@pytest.mark.parametrize('model', [{models}])\ndef test_one(model):\n    {toy}"))
    assert output.count("warning below-minimum") == 3
    assert re.search("and 3 more of this rule in 3 tests\n-vv shows every finding in full", output)
    assert section(suite.run("-vv")).count("warning below-minimum") == 6


def test_prefixes_are_named_after_their_file_or_their_role_and_keep_their_names(suite):
    (suite.path / "billing_desk.md").write_text(POLICY.replace("Rule", "Billing rule"))
    (suite.path / "prompt.md").write_text("")
    source = """
    def test_one():
        ask(prompt=Path("billing_desk.md").read_text())
        ask("Other", prompt="You are a travel planner for families. " + "Plan. " * 900)
    """
    suite.record(source)
    assert suite.names() == ["billing-desk", "travel-planner"]
    suite.record(source.replace("a travel planner", "a tour guide"), REASON)
    assert suite.names() == ["billing-desk", "travel-planner"]


@pytest.mark.parametrize(
    ("name", "content"),
    [("run.log.txt", "{}"), ("notes.txt", "2026-03-01 10:00 INFO sent\n{}"), ("a.yaml", "interactions:\n- {}")],
)
def test_a_source_line_is_never_in_a_log_or_a_cassette(suite, name, content):
    source = "def test_one():\n    ask(prompt=PROMPT + 'Offer a %s when it is late.' % KNOBS.get('gift', 'refund'))"
    suite.record(source)
    suite.knobs(gift="voucher")
    (suite.path / name).write_text(content.format("Offer a voucher when it is late."))
    assert suite.fails("snapshot-drift").report["findings"][0]["location"]["file"].endswith(".py")


def test_no_place_for_a_credential_in_a_request_reaches_a_file_or_the_output(suite):
    source = """
    def test_one():
        secret = "walrus" + "0123456789" * 3
        client = claude.with_options(base_url=f"https://gateway.test/bot{secret}")
        client.messages.create(
            model="claude-sonnet-4-6", max_tokens=9, system=[text(PROMPT, True)],
            messages=[{"role": "user", "content": "Hi"}],
            extra_body={"mcp_servers": [{"type": "url", "url": "https://a.test", "authorization_token": secret}]},
            tools=[{"type": "mcp", "server_label": "docs", "headers": {"X-Team": secret}}],
        )
    """
    files = "--prefix-trace=trace.jsonl", "--prefix-report=report.html", "--prefix-report=report.md"
    output = suite.record(source, *files).output
    suite.prompt(EDITED)
    output += suite.fails("snapshot-drift", *files).output
    written = [path for path in suite.path.rglob("*.*") if path.is_file() and path.suffix != ".py"]
    assert "walrus0" not in output + "".join(path.read_text(encoding="utf-8") for path in written)


def test_an_update_clears_what_a_killed_one_left_and_nothing_else(suite):
    suite.record(ONE_TEST)
    left, others = [".old.prefixsnap.tmp"], [".gitkeep", "notes.tmp", ".mine.tmp"]
    for name in left + others:
        (suite.store / "prefixes" / name).touch()
    suite.passes()
    suite.record()
    assert {path.name for path in (suite.store / "prefixes").iterdir()} == {*others, suite.file("prefixes").name}
