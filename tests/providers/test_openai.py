"""What OpenAI's cache does beyond the worked examples."""

import pytest

from tests.providers.support import errors, gateway, reads
from tests.reviewing import POLICY, chat, gpt, text

EXPLICIT = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def function(name, deferred=True, **fields):
    return {"type": "function", "name": name, "parameters": {}, "defer_loading": deferred, **fields}


def namespace(*tools):
    return {"type": "namespace", "name": "shop", "description": "Orders", "tools": [*tools]}


def responses(turns, **fields):
    return {"model": "gpt-5.6-sol", "instructions": POLICY, "input": chat(turns), **fields}


@pytest.mark.parametrize(
    ("before", "after", "breaks"),
    [
        ([function("a")], [function("a", parameters={"type": "object"})], False),
        ([function("a")], [function("a", description="Finds.")], True),
        ([function("a")], [function("a"), function("b")], True),
        ([namespace(function("a"))], [namespace(function("a"), function("b"))], False),
        ([namespace(function("a"))], [namespace(function("a"), function("b", deferred=False))], True),
    ],
)
def test_of_a_deferred_function_only_what_the_model_sees_counts(before, after, breaks):
    requests = responses(1, tools=before), responses(2, tools=after)
    assert (errors(*requests), reads(*requests)[1]) == (["tools-changed"] * breaks, not breaks)


@pytest.mark.parametrize(("tier", "expected"), [("fast", []), ("flex", ["settings-changed"])])
def test_fast_is_the_priority_tier(tier, expected):
    assert errors(responses(1, service_tier="priority"), responses(2, service_tier=tier)) == expected


@pytest.mark.parametrize(
    ("model", "context", "breaks"),
    [
        ("gpt-5.4", None, False),
        ("gpt-5.4", "all_turns", True),
        ("gpt-5.6", None, True),
        ("gpt-5.6", "current_turn", False),
    ],
)
def test_stripping_reasoning_breaks_where_the_request_keeps_it(model, context, breaks):
    loop = [
        {"type": "function_call", "call_id": "c", "name": "find", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "Late"},
    ]
    question, *later = chat(2)
    histories = [question, {"type": "reasoning", "id": "r", "summary": []}, *loop], [question, *loop, *later]
    requests = [responses(1, model=model, input=each, reasoning={"context": context}) for each in histories]

    assert errors(*requests) == ["messages-changed"] * breaks


def test_a_marker_takes_the_requests_lifetime_and_a_longer_one_is_a_new_write():
    def request(ttl):
        items = [{"role": "developer", "content": [text(POLICY) | EXPLICIT]}, *chat(1)]
        return {"model": "gpt-5.6-sol", "input": items, "prompt_cache_options": {"mode": "explicit", "ttl": ttl}}

    assert reads(request("30m"), request("12h"), request("12h"), request("30m")) == [False, False, True, True]


def test_a_gateway_drops_the_lifetime_of_a_marker_that_it_converts():
    hour = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    requests = gateway(1, "openai/gpt-5.6-sol"), gateway(2, "openai/gpt-5.6-sol", mark=hour)
    assert (errors(*requests), reads(*requests)) == ([], [False, True])


def test_gpt_caches_without_markers_in_anthropics_format():
    def request(turns, system=POLICY):
        return {"model": "gpt-5.6-sol", "max_tokens": 9, "system": system, "messages": chat(turns)}

    requests = request(1), request(2), request(3, f"Be kind. {POLICY}")
    assert (errors(*requests), reads(*requests)) == (["system-changed"], [False, True, False])


@pytest.mark.parametrize(
    ("model", "fields", "breaks"),
    [
        ("deepseek-chat", {}, False),
        ("deepseek-chat", {"tools": [function("a", deferred=False)]}, True),
        ("glm-5", {}, False),
        ("glm-5", {"thinking": {"clear_thinking": False}}, True),
    ],
)
def test_compatible_hosts_keep_earlier_reasoning_as_the_request_says(model, fields, breaks):
    first, second = gpt(chat(2), model, **fields), gpt(chat(3), model, **fields)
    first["messages"][2]["reasoning_content"] = "Hm."

    assert errors(first, second) == ["messages-changed"] * breaks
