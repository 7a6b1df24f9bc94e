"""With an empty queue, an agent's loop comes to an end."""

import anthropic
import pytest

from prefix_snapshot._offline import refusals


def run_agent(claude, tools, choice, finishing=None, reminder="Call a tool."):
    """What each turn did. Without a finishing tool, the agent ends on a reply that calls none."""
    request = {"model": "claude-sonnet-4-6", "max_tokens": 9, "tool_choice": {"type": choice}}
    request["tools"] = [{"name": name, "input_schema": {"type": "object"}} for name in tools]
    messages, turns = [{"role": "user", "content": "Fix the bug."}], []
    while not turns or turns[-1] != finishing:
        [block] = claude.messages.create(**request, messages=messages).content
        turns.append(getattr(block, "name", None))
        answer = [{"type": "tool_result", "tool_use_id": block.id, "content": "OK"}] if turns[-1] else reminder
        messages += [{"role": "assistant", "content": [block.to_dict()]}, {"role": "user", "content": answer}]
    return turns


def test_a_forced_call_goes_on_to_the_finishing_tool(claude):
    assert run_agent(claude, ["read", "final_answer", "search"], "any", "final_answer") == ["search", "final_answer"]


def test_a_finishing_tool_is_found_under_any_name(claude):
    assert run_agent(claude, ["read", "wrap_up", "search"], "any", "wrap_up") == ["search", "read", "wrap_up"]


def test_an_agent_that_forces_calls_until_it_gets_text_gets_it(claude):
    assert run_agent(claude, ["search"], "any") == [*["search"] * 5, None]


def test_a_repeated_reminder_brings_the_finishing_tool(claude):
    assert run_agent(claude, ["finish", "search"], "auto", "finish") == [None, None, "finish"]


def test_a_loop_that_nothing_ends_is_refused(claude, stand_in):
    with pytest.raises(anthropic.BadRequestError, match="Queue an answer"):
        run_agent(claude, ["search"], "auto", "never")
    assert len(refusals(stand_in)) == 1


def test_a_long_chat_is_no_loop(claude):
    request = {"model": "claude-sonnet-4-6", "max_tokens": 9, "tools": [{"name": "finish", "input_schema": {}}]}
    messages = []
    for turn in range(30):
        messages.append({"role": "user", "content": f"Question {turn}"})
        [block] = claude.messages.create(**request, messages=messages).content
        assert block.type == "text"
        messages.append({"role": "assistant", "content": block.text})
