"""The rules inside pytest: severities, declarations and the `prefix_cache` fixture."""

import json
from datetime import date

import pytest

from prefix_snapshot._cli import main
from tests.plugin.suite import EDITED, ONE_TEST, UPDATE

REWRITE = """
def rewrite(times=1):
    history = ask("Second question?", history=ask("First question?"))
    for number in range(times):
        history[0] = {"role": "user", "content": f"Summary {number}"}
        history = ask("Go on.", history=history)
"""
BUG = f"{REWRITE}\ndef test_one():\n    rewrite()"


def test_a_suite_with_a_known_bug_is_recorded_and_goes_on_failing(suite):
    suite.write(BUG)
    suite.fails("messages-changed", UPDATE)
    result = suite.fails("messages-changed")
    assert result.findings == {("messages-changed", "error")}
    assert result.report["findings"][0]["location"]["file"] == "application.py"
    assert "called from application.py:" in result.output


def test_severities_come_from_the_ini_file_and_strict_makes_warnings_fail(suite):
    suite.configure("prefix_rules =", "  Messages-Changed = WARNING, below-minimum=off")
    assert suite.record(BUG).findings == {("messages-changed", "warning")}
    suite.fails("messages-changed", "--prefix-strict").assert_outcomes(failed=1)
    suite.configure("prefix_rules = messages-changed=off")
    suite.passes("--prefix-strict")


def test_ignored_rules_add_up_from_module_and_test(suite):
    suite.write(
        f"pytestmark = pytest.mark.prefix_snapshot(ignore='snapshot-missing')\n{REWRITE}\n"
        "@pytest.mark.prefix_snapshot(ignore=['messages-changed'])\ndef test_one():\n    rewrite()"
    )
    suite.passes()


@pytest.mark.parametrize(
    ("arguments", "times", "findings"),
    [
        ("reason='Compaction'", 2, set()),
        ("'Compaction', times=1", 1, set()),
        ("'Compaction', times=1", 2, {("messages-changed", "error")}),
        (
            "'Compaction', rules=['tools-changed']",
            1,
            {("messages-changed", "error"), ("unused-invalidation", "warning")},
        ),
        ("'Compaction'", 0, {("unused-invalidation", "warning")}),
    ],
)
def test_a_declaration_excuses_what_it_names(suite, arguments, times, findings):
    suite.write(f"{REWRITE}\n@pytest.mark.prefix_invalidation({arguments})\ndef test_one():\n    rewrite({times})")
    assert suite.run(UPDATE).findings == findings


def test_a_declaration_never_excuses_drift(suite):
    suite.record(f"{REWRITE}\n@pytest.mark.prefix_invalidation('Compaction')\ndef test_one():\n    rewrite()")
    suite.prompt(EDITED)
    assert suite.fails("snapshot-drift").report["invalidations"][0]["reason"] == "Compaction"


def test_a_block_excuses_only_the_requests_in_it(suite):
    suite.write(
        f"{REWRITE}\ndef test_one(prefix_cache):\n"
        "    with prefix_cache.invalidation('Compaction'):\n        rewrite()\n"
        "    assert prefix_cache.findings == []\n"
        "    history = ask('Two?', history=ask('One?'))\n    ask('Three?', prompt=PROMPT + '!', history=history)"
    )
    assert suite.run(UPDATE).findings == {("system-changed", "error")}


def test_declaring_a_summary_of_the_whole_history_is_not_called_unused(suite):
    suite.write(
        "def test_one(prefix_cache):\n    ask()\n"
        "    with prefix_cache.invalidation('Compaction'):\n        ask('So far: a parcel is late.')"
    )
    suite.passes(UPDATE)


@pytest.mark.parametrize(
    "value", ["datetime.datetime.now()", "datetime.date.today()", "int(time.time())", "uuid.uuid4()", "object()"]
)
def test_update_refuses_a_live_value_in_the_static_prefix(suite, value):
    suite.write(f"import datetime, time, uuid\ndef test_one():\n    ask(prompt=f'Now: {{{value}}}\\n' + PROMPT)")
    result = suite.fails("volatile-prefix", UPDATE)
    assert suite.files() == {}
    assert "not recorded: 1 test with a volatile prefix" in result.output
    assert suite.run().findings == {("volatile-prefix", "error")}


def test_a_date_that_a_project_file_spells_out_is_not_the_clock(suite):
    suite.prompt(f"Prices as of {date.today()}.\n{EDITED}")
    suite.write(ONE_TEST)
    suite.passes(UPDATE)


def test_an_id_that_differs_between_tests_is_volatile_but_fails_no_partial_run(suite):
    suite.write(
        "import uuid\n@pytest.mark.parametrize('n', range(3))\n"
        "def test_one(n):\n    ask(prompt=f'{PROMPT}Session 7{uuid.uuid4().hex[:11]}')"
    )
    suite.fails("volatile-prefix", UPDATE).assert_outcomes(passed=3, failed=1)
    assert suite.run(UPDATE, "-k", "one").findings == {("volatile-prefix", "warning")}
    assert suite.files() == {}


def test_a_minimum_hit_rate_holds_for_a_whole_run(suite):
    suite.record(ONE_TEST)
    suite.configure("prefix_min_hit_rate = 0.4")
    suite.passes()
    suite.configure("prefix_min_hit_rate = 0.9")
    assert "and the minimum is 90.0%" in suite.fails("hit-rate-below").output
    assert suite.run("-k", "one").ret == 0


def test_the_dynamic_budget_is_a_setting(suite):
    suite.configure("prefix_dynamic_budget = 2")
    assert suite.record(ONE_TEST).findings == {("dynamic-too-large", "warning")}


def test_a_run_that_records_nothing_into_an_empty_store_fails_and_names_the_routes(suite):
    suite.write("def test_one():\n    pass")
    for options in (), (UPDATE,):
        output = suite.fails("nothing-recorded", *options).output
        assert "--prefix-offline" in output
        assert "prefix_cache.record" in output


def test_a_request_that_cannot_be_read_goes_out_and_is_reported(suite):
    result = suite.record(
        "def test_one():\n    ask()\n"
        "    assert http.post('https://api.openai.com/v1/chat/completions', content=b'{broken').status_code == 200"
    )
    assert result.findings == {("unreadable-request", "warning")}


@pytest.mark.parametrize("options", [("--no-prefix-snapshot",), (UPDATE,)])
def test_the_fixture_works_with_the_plugin_on_or_off(suite, options):
    suite.write(
        """
        @pytest.fixture
        def earlier():
            return ask()

        def test_figures(earlier, prefix_cache):
            assert [len(body["messages"]) for body in prefix_cache.requests] == [1, 3]
            assert 0.4 < prefix_cache.hit_rate < 0.5
            assert prefix_cache.observed_hit_rate == 0.75

        def test_asked_for_late(request):
            prefix_cache = request.getfixturevalue("prefix_cache")
            assert (prefix_cache.requests, prefix_cache.hit_rate, prefix_cache.findings) == ([], None, [])

        @pytest.mark.prefix_snapshot(enabled=False)
        def test_by_hand(prefix_cache):
            messages = [{"role": "system", "content": "One"}, {"role": "user", "content": "A"}]
            body = {"model": "gpt-5.4", "messages": messages}
            with prefix_cache.conversation("chat"):
                prefix_cache.record(body)
                body["messages"][0]["content"] = "One."
                prefix_cache.record(body)
            assert [finding.rule for finding in prefix_cache.findings] == ["system-changed"]

        def test_misuse(prefix_cache):
            with pytest.raises(TypeError, match="mapping"):
                prefix_cache.record("Hello")
            with pytest.raises(ValueError, match="LLM request"):
                prefix_cache.record({"text": "Hello"})
            with pytest.raises(ValueError, match="needs a reason"):
                prefix_cache.invalidation(" ")
        """
    )
    suite.run(*options).assert_outcomes(passed=4)


def test_a_mocked_call_gives_the_snapshot_of_the_real_one(suite):
    source = """
        from unittest.mock import MagicMock
        import application

        def test_one(monkeypatch):
            if KNOBS.get("mocked"):
                monkeypatch.setattr(application, "claude", MagicMock())
            send([{"role": "user", "content": "Hi"}], tools=tools())
        """
    suite.record(source)
    suite.knobs(mocked=True)
    suite.passes()
    suite.prompt(EDITED)
    suite.fails("snapshot-drift")


def test_a_trace_gives_analyze_the_same_findings(suite, capsys):
    suite.write(f"{BUG}\ndef test_two():\n    ask('First question?', prompt=PROMPT.upper())")
    result = suite.run(UPDATE, "--prefix-trace=out/trace.jsonl")
    capsys.readouterr()

    assert main(["analyze", "--format", "json", "out/trace.jsonl"]) == 1

    report = json.loads(capsys.readouterr().out)
    assert [each["path"] for each in report["findings"]] == [each["path"] for each in result.report["findings"]]
    assert [each["observed"] for each in report["requests"]] == [each["observed"] for each in result.report["requests"]]


def test_credentials_reach_no_file_and_no_output(suite):
    suite.write(
        """
        @pytest.mark.parametrize("key", [KEY])
        def test_one(key):
            servers = [{"name": "s", "url": "https://mcp.test/?t=hunter2", "authorization_token": "hunter2"}]
            history = [{"role": "user", "content": "Hi"}]
            send(history, f"{PROMPT}\\n{KEY}", extra_body={"mcp_servers": servers}, extra_query={"key": "hunter2"})
        """
    )
    suite.run(UPDATE, "-q", "--prefix-trace=trace.jsonl")
    suite.prompt(EDITED)
    output = suite.fails("snapshot-drift", "--tb=no", "-rN").output
    files = [*suite.files().values(), *((suite.path / name).read_bytes() for name in ("trace.jsonl", "report.json"))]
    for content in (output.encode(), *files):
        assert b"hunter2" not in content
        assert b"0123456789abcdefghijklmnop" not in content


def test_on_github_actions_a_cause_is_annotated_on_its_line(suite, monkeypatch):
    suite.record(ONE_TEST)
    suite.prompt(EDITED)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(suite.path / "summary"))
    suite.run().stdout.fnmatch_lines(["::error title=prefix-snapshot%3A snapshot-drift,file=prompt.md,line=45::*"])
    assert "+ Rule 44: double-check" in (suite.path / "summary").read_text()


def test_text_that_two_files_hold_is_not_attributed_to_either(suite):
    suite.record(ONE_TEST)
    suite.prompt(EDITED)
    (suite.path / "copy.md").write_text(EDITED)
    location = suite.run().report["findings"][0]["location"]
    assert (location["file"], location["holds_text"]) == ("application.py", False)


def test_a_named_conversation_takes_in_the_threads_that_it_starts(suite):
    suite.record(
        """
        from concurrent.futures import ThreadPoolExecutor

        @pytest.mark.prefix_snapshot(enabled=False)
        def test_one(prefix_cache):
            with prefix_cache.conversation("chat"), ThreadPoolExecutor() as pool:
                ask()
                pool.submit(ask, "Start again").result()
            assert [finding.rule for finding in prefix_cache.findings] == ["messages-changed"]

        def test_two():
            ask()
        """
    )


def test_a_trace_keeps_the_beta_header_and_leaves_out_what_is_not_json(suite):
    suite.record(
        """
        def test_one():
            send([{"role": "user", "content": "Hi"}], extra_headers={"anthropic-beta": "some-feature"})
            with pytest.raises(ValueError):
                http.post("https://api.anthropic.com/v1/messages", content=b"{")
        """,
        "--prefix-trace=trace.jsonl",
    )
    [line] = (suite.path / "trace.jsonl").read_text().splitlines()
    assert json.loads(line)["headers"] == {"anthropic-beta": "some-feature"}
