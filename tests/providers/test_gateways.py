"""A model's rules follow it into another format."""

import pytest

from prefix_snapshot._core.exchange import Exchange
from tests.providers.support import errors, gateway, reads
from tests.reviewing import MARK, POLICY, chat, claude, found, gpt, review, text, tool, user

TOOLS = [{"type": "function", "function": tool("find")}]


@pytest.mark.parametrize(
    ("fields", "breaks"),
    [
        ({"tool_choice": "required"}, True),
        ({"tool_choice": {"type": "function", "function": {"name": "find"}}}, True),
        ({"parallel_tool_calls": False}, True),
        ({"thinking": {"type": "enabled", "budget_tokens": 1024}}, True),
        ({"tool_choice": "auto", "parallel_tool_calls": True, "thinking": {"type": "disabled"}}, False),
    ],
)
def test_settings_become_claudes_own_and_lose_only_the_messages(fields, breaks):
    requests = gateway(1, tools=TOOLS), gateway(2, tools=TOOLS, **fields)
    assert (errors(*requests), reads(*requests)) == (["settings-changed"] * breaks, [False, True])


@pytest.mark.parametrize(("model", "expected"), [("claude-sonnet-4-6", ["too-many-breakpoints"]), ("qwen3-max", [])])
def test_a_fifth_marker_is_refused_by_claude_alone(model, expected):
    request = gateway(1, model)
    request.body["messages"].append(user(*(text(part, True) for part in "abc")))
    assert errors(request) == expected


def test_alibaba_uses_the_last_four_markers():
    request = gateway(1, "qwen3-max")
    request.body["messages"].append(user(*(text(part, True) for part in "abc")))
    [step] = review([request]).requests
    assert [point.position for point in step.breakpoints] == [2, 3, 4, 5]


def test_a_marker_on_a_tool_call_counts():
    request = gateway(1)
    request.body["messages"].append(
        {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "a"}, **MARK}]}
    )
    [step] = review([request]).requests
    assert step.cached_end == 3


def test_anthropics_own_chat_endpoint_caches_nothing():
    requests = [gateway(turns, "claude-sonnet-4-6", "https://api.anthropic.com/v1") for turns in (1, 2)]
    assert reads(*requests) == [False, False]
    assert found(*requests) == [("invalid-breakpoint", "warning", 1)]


@pytest.mark.parametrize(("field", "expected"), [("thinking_blocks", ["messages-changed"]), ("reasoning_content", [])])
def test_only_thinking_that_comes_back_signed_is_bound(field, expected):
    first, second = gateway(1, "claude-fable-5-2"), gateway(2, "claude-fable-5-2")
    first.body["messages"][1]["content"].append(text("It is Monday."))
    second.body["messages"][2][field] = "Hm."
    assert errors(first, second) == expected


@pytest.mark.parametrize(
    ("points", "positions"),
    [
        ([{"role": "system"}, {"index": -1}], [2, 7]),
        ([{"location": "tool_config"}, {"index": "1"}, {"index": 40}, {}], [1, 3]),
        ([{"role": "user"}, {"role": "assistant"}], [3, 4, 5, 7]),
    ],
)
def test_litellm_adds_up_to_four_markers_at_its_injection_points(points, positions):
    request = gpt(chat(3), "claude-sonnet-4-6", tools=TOOLS, cache_control_injection_points=points)
    [step] = review([request]).requests
    assert [point.position for point in step.breakpoints] == positions
    assert "cache_control" not in str(request["messages"])


def test_an_injection_point_finds_anthropics_system_field():
    points = [{"location": "message", "role": "system", "control": {"type": "ephemeral", "ttl": "1h"}}]
    [step] = review([claude(chat(1), cache_control_injection_points=points) | {"system": POLICY}]).requests
    assert step.breakpoints == ((1, "1h", True),)


@pytest.mark.parametrize(("model", "field"), [("deepseek-chat", "user_id"), ("llama-4", "cache_salt")])
def test_a_key_of_the_host_parts_the_cache(model, field):
    assert reads(*(gpt(chat(1), model, **{field: key}) for key in "aba")) == [False, False, True]


def test_what_a_setting_costs_on_an_unknown_cache_is_only_a_warning():
    def request(turns, choice):
        body = claude(chat(turns), model="glm-5", tools=[tool("find")], tool_choice={"type": choice})
        return Exchange("https://gateway.test/v1/messages", body)

    assert found(request(1, "auto"), request(2, "any")) == [("settings-changed", "warning", 2)]
