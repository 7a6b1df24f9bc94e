"""A second request that can, or cannot, read what the first paid for."""

import pytest

from prefix_snapshot._core.exchange import Exchange
from tests.reviewing import (
    MARK,
    POLICY,
    assistant,
    call,
    chat,
    claude,
    found,
    gpt,
    result,
    review,
    rolling,
    text,
    tool,
    user,
)

TOOLS = [tool("find"), tool("refund")]
FIRST = claude(rolling(chat(3)), tools=TOOLS)
HISTORY = chat(4)
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
SUMMARISER = "Write a short account of what happened in this chat, for a colleague who takes over. " * 80


def second(messages=HISTORY, **fields):
    return claude(rolling(messages), **{"tools": TOOLS} | fields)


def turned(schema):
    return {**schema, "properties": dict(reversed(schema["properties"].items()))}


@pytest.mark.parametrize(
    ("request_", "rule", "path", "cause"),
    [
        (second(tools=TOOLS[::-1]), "tools-changed", "tools[0]", "order"),
        (second(tools=TOOLS[:1]), "tools-changed", "tools[1]", None),
        (
            second(tools=[TOOLS[0], TOOLS[1] | {"input_schema": turned(TOOLS[1]["input_schema"])}]),
            "tools-changed",
            "tools[1]",
            "order",
        ),
        (second(system=POLICY + " "), "system-changed", "system[0]", "whitespace"),
        (second(system=POLICY[:-400]), "system-changed", "system[0]", "truncation"),
        (second(HISTORY[2:]), "messages-changed", "messages[0].content[0]", "truncation"),
        (second([HISTORY[0], assistant("[pruned]"), *HISTORY[2:]]), "messages-changed", "messages[1].content[0]", None),
        (second(tool_choice={"type": "any"}), "settings-changed", "tool_choice", None),
        (second(output_config={"effort": "low"}), "settings-changed", "output_config.effort", None),
        (claude(HISTORY, tools=TOOLS), "breakpoint-dropped", "messages[4].content[0]", None),
        (second(chat(13)), "lookback-exceeded", "messages[4].content[0]", None),
    ],
)
def test_a_break_is_one_error_that_names_its_place(request_, rule, path, cause):
    [finding] = review([FIRST, request_]).findings
    assert (finding.rule, finding.severity, finding.request, finding.path, finding.cause) == (
        rule,
        "error",
        2,
        path,
        cause,
    )
    assert finding.estimated_tokens_lost > 0


@pytest.mark.parametrize(
    ("request_", "rule"),
    [
        (second(model="claude-opus-4-8"), "model-changed"),
        (second(tools=[]), "side-call-uncached"),
        (second(system=SUMMARISER), "side-call-uncached"),
        (second([*HISTORY[:-1], user(IMAGE, "And this?")]), "settings-changed"),
        (second(context_management={"edits": [{"type": "clear_tool_uses"}]}), "settings-changed"),
        (
            gpt(HISTORY, "claude-sonnet-4-6", tools=[{"type": "function", "function": TOOLS[0]}], **MARK),
            "side-call-uncached",
        ),
    ],
)
def test_what_is_often_deliberate_or_disputed_only_warns(request_, rule):
    assert found(FIRST, request_) == [(rule, "warning", 2)]


@pytest.mark.parametrize(
    "request_",
    [
        second(),
        second(chat(12)),
        second(max_tokens=1, temperature=0.2, stream=True, metadata={"user_id": "u"}),
        second(tool_choice={"type": "auto"}, output_config={"effort": "high"}),
        second(tools=[*TOOLS, tool("rare", defer_loading=True)]),
        second([{"content": each["content"][0]["text"], "role": each["role"]} for each in HISTORY[:-1]] + HISTORY[-1:]),
        second([*chat(3), assistant(*map(call, range(30))), user(*(result(number, "Done") for number in range(30)))]),
        second([user("Another chat."), assistant("With other words."), user("And a question.")]),
    ],
    ids=["appended", "at the limit", "sampling", "defaults", "deferred tool", "strings", "parallel calls", "new chat"],
)
def test_what_keeps_the_cache_gives_no_finding(request_):
    assert found(FIRST, request_) == []


def test_a_finding_has_the_first_differing_character_and_what_is_kept():
    def at(time, turns):
        return claude(rolling(chat(turns)), f"Be kind.\nTime: 10:00:{time}\n{POLICY}", tools=[tool("find", **MARK)])

    [finding] = review([at(11, 1), at(12, 2), at(13, 3)]).findings

    assert (finding.line, finding.column, finding.excerpt) == (2, 14, ("Time: 10:00:11", "Time: 10:00:12"))
    assert (finding.kept, finding.lost) == (("tools",), ("system", "messages"))
    assert (finding.cause, finding.recurring, finding.occurrences) == ("clock", True, 2)


def test_a_static_block_ahead_of_a_dynamic_one_counts_as_kept():
    def at(time, turns):
        return claude(rolling(chat(turns))) | {"system": [text(POLICY, marked=True), text(f"Time: {time}")]}

    [finding] = review([at(11, 1), at(12, 2)]).findings

    assert (finding.kept, finding.lost) == (("system",), ("system", "messages"))


def test_a_changed_dynamic_region_warns_and_hides_no_error_behind_it():
    def request(messages, tier):
        return claude(rolling(messages), [text(POLICY, True), text(f"Tier: {tier}")])

    warning = ("dynamic-before-history", "warning", 2)
    assert found(request(chat(3), "gold"), request(HISTORY, "silver")) == [warning]
    assert found(request(chat(3), "gold"), request(HISTORY[2:], "silver")) == [
        warning,
        ("messages-changed", "error", 2),
    ]


def test_a_trailing_reminder_may_be_replaced_but_a_tool_result_may_not():
    assert found(gpt([*chat(2), user("It is noon.")]), gpt([*chat(3), user("It is one.")])) == []
    loop = [user("Where is it?"), assistant(call(1))]
    pruned = [*loop, user(result(1, "[pruned]")), assistant("On its way."), user("Thanks.")]
    assert found(second([*loop, user(result(1, "Shipped"))]), second(pruned)) == [("messages-changed", "error", 2)]


def test_new_ids_for_old_tool_calls_are_a_break():
    def loop(number):
        return [user("Where is it?"), assistant(call(number)), user(result(number, "Shipped"))]

    [finding] = review([second(loop(1)), second([*loop(2), assistant("Soon."), user("Thanks.")])]).findings
    assert (finding.rule, finding.cause) == ("messages-changed", "id")


def test_tools_that_come_back_after_a_side_call_are_no_error():
    findings = found(FIRST, second(tools=[]), second(chat(5)))
    assert {(rule, severity) for rule, severity, _ in findings} == {("side-call-uncached", "warning")}


@pytest.mark.parametrize(
    ("model", "fields", "expected"),
    [
        ("gpt-5.4", {"prompt_cache_key": "other"}, ["error"]),
        ("gpt-5.4", {"reasoning_effort": "high"}, ["error"]),
        ("gpt-5.4", {"reasoning_effort": "medium"}, ["warning"]),
        ("gpt-5.4", {"response_format": {"type": "json_schema", "json_schema": {"name": "a"}}}, ["error"]),
        ("gpt-5.4", {"tool_choice": "none", "service_tier": "auto", "verbosity": "medium"}, []),
        ("glm-5", {"reasoning_effort": "high"}, ["warning"]),
    ],
)
def test_a_setting_is_an_error_only_where_the_provider_documents_it(model, fields, expected):
    assert [severity for _, severity, _ in found(gpt(chat(1), model), gpt(chat(2), model, **fields))] == expected


def answered(body, reply):
    return Exchange("", body, response=lambda: [{"choices": [{"message": {"content": reply}}]}])


def test_few_shot_requests_of_different_lengths_are_not_one_conversation():
    shots = [user("The zip broke."), assistant("warranty"), user("Where is it?"), assistant("shipping")]
    requests = [answered(gpt([*shots[:count], user(f"Ticket {count}")]), "shipping") for count in (2, 4, 2)]
    assert found(*requests) == []


def test_interleaved_and_branching_conversations_are_kept_apart():
    other = [user("Sum it up."), assistant("It went well."), user("Shorter.")]
    branch = [*chat(2)[:2], user("A different second question.")]
    requests = gpt(chat(1)), gpt(other[:1], system=SUMMARISER), gpt(chat(2)), gpt(other, system=SUMMARISER), gpt(branch)
    reviewed = review(requests)
    assert ([step.conversation for step in reviewed.requests], reviewed.findings) == ([1, 2, 1, 2, 1], [])


def test_a_rewrite_is_found_though_a_mock_repeats_one_reply():
    reply = "This is all that the mock ever says."
    history = [user("First question?"), assistant(reply), user("Second question?")]
    rewritten = [user("Summary."), assistant(reply), user("Second, in short?"), assistant(reply), user("Third?")]
    kept_middle = [*history[:2], *rewritten[2:]]
    first = answered(gpt(history, "gpt-6.1-sol"), reply)
    assert review([first, gpt(kept_middle, "gpt-6.1-sol")]).requests[1].parent is not None
    assert found(gpt(history), gpt([rewritten[0], *history[1:], *rewritten[3:]])) == [("messages-changed", "error", 2)]


def test_a_question_that_is_replayed_without_its_reminder_is_still_linked():
    question = "Where is the parcel that I ordered last week?"
    first = claude(rolling([user(f"{question}\n<system-reminder>Be brief.</system-reminder>")]))
    assert review([first, claude(rolling([user(question), *chat(2)[1:]]))]).requests[1].parent is not None


def test_a_tool_that_comes_or_goes_is_shown_by_its_name():
    [added] = review([FIRST, second(tools=[*TOOLS, tool("track")])]).findings
    [removed] = review([FIRST, second(tools=TOOLS[:1])]).findings
    assert ('"name":"track"' in added.excerpt.after, '"name":"refund"' in removed.excerpt.before) == (True, True)
