"""What must not be reported, what must not be reported at length, and what must not stop pytest from starting."""

import pytest

from tests.plugin.suite import UPDATE

STATE_AND_LOOPS = """
from unittest.mock import Mock
TOOLS = [{"name": "find", "description": "Find an order.", "input_schema": {"type": "object"}}]

def test_model():
    model, state, messages = Mock(), {}, [{"role": "user", "content": "Can I return boots?"}]
    model.stream(messages, TOOLS, system_prompt=PROMPT, invocation_state=state)
    messages += [{"role": "assistant", "content": "Yes."}, {"role": "user", "content": "How?"}]
    state.update(messages=messages, tools=TOOLS)
    model.stream(messages, TOOLS, system_prompt=PROMPT, invocation_state=state)

def test_no_model():
    state = {"messages": [{"role": "user", "content": "Hello"}], "system_prompt": "Be brief.", "model": "any"}
    Mock(name="recurse_event_loop")(state=state)
    Mock(name="event_loop_cycle")(**state)
    Mock(name="client").send_json(state)
    Mock(name="websocket").send(state)
"""


def test_a_state_dict_adds_no_tools_and_a_loop_or_a_socket_is_no_model(suite):
    suite.write(STATE_AND_LOOPS)
    report = suite.passes(UPDATE).report
    assert [request["source"] for request in report["requests"]] == ["test_app.py::test_model"] * 2
    assert len(report["prefixes"]) == 1


def test_the_fixtures_of_unrelated_tests_are_not_compared(suite):
    suite.write(
        "def test_one():\n    ask(prompt='Be Ada.' + PROMPT)\ndef test_two():\n    ask(prompt='Be Bob.' + PROMPT)"
    )
    suite.passes(UPDATE)


def test_a_warning_about_a_few_tokens_takes_one_line(suite):
    suite.write(
        "def test_one(prefix_cache):\n    history = [{'role': 'user', 'content': 'Hi'}]\n"
        "    prefix_cache.record({'model': 'gpt-5.4', 'messages': [{'role': 'system', 'content': 'Hm.'}, *history]})\n"
        "    history += [{'role': 'assistant', 'content': 'Yes?'}, {'role': 'user', 'content': 'Bye'}]\n"
        "    prefix_cache.record({'model': 'gpt-5.2', 'messages': [{'role': 'system', 'content': 'Hm.'}, *history]})"
    )
    result = suite.record()
    assert result.findings == {("model-changed", "warning")}
    assert "Keep one model" not in result.output
    assert "Keep one model" in suite.run("-vv").output


def test_a_failed_assertion_on_the_hit_rate_comes_with_the_diagnosis(suite):
    suite.record("def test_one(prefix_cache):\n    ask()\n    assert prefix_cache.hit_rate > 0.4")
    suite.write(
        "def test_one(prefix_cache):\n    messages = [{'role': 'user', 'content': 'Hi'}]\n"
        "    prefix_cache.record({'model': 'claude-sonnet-4-6', 'system': PROMPT, 'messages': messages})\n"
        "    assert prefix_cache.hit_rate > 0.4"
    )
    assert "assert 0.0 > 0.4" in suite.fails("snapshot-drift").output


@pytest.mark.parametrize("switch", [UPDATE, "--no-prefix-snapshot"])
def test_a_conftests_flag_wins_over_syrupys(suite, switch):
    suite.pytester.makeconftest(
        "def pytest_addoption(parser):\n    parser.addoption('--snapshot-update', action='store_true', dest='goldens')"
    )
    suite.write(
        "def test_one(request):\n    ask()\n"
        "    assert (request.config.option.goldens, request.config.option.update_snapshots) == (True, False)"
    )
    assert suite.run(switch, "--snapshot-update").ret == 0


def test_two_flags_of_one_name_that_are_not_syrupys_still_clash(suite):
    suite.pytester.makeconftest("def pytest_addoption(parser):\n    parser.addoption('--prefix-strict')")
    assert suite.pytester.runpytest_subprocess("-pprefix_snapshot", "-psyrupy").ret != 0
