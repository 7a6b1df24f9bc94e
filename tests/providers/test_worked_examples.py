"""The examples in Anthropic's, OpenAI's and DeepSeek's caching guides, as what each request reads and writes."""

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

DOCUMENT = POLICY.upper()


def reach(*requests):
    """How many blocks each request reads, and up to which it writes."""
    steps = review(requests).requests
    return [
        (step.matched_blocks if step.predicted.read else 0, step.cached_end if step.predicted.write else 0)
        for step in steps
    ]


def numbered(count, *marks, last=None):
    texts = [POLICY, *(f"Block {number}" for number in range(2, count + 1))]
    texts[-1] = last or texts[-1]
    return claude([user(*(text(each, number in marks) for number, each in enumerate(texts, 1)))], system=[])


def test_a_marker_looks_back_twenty_positions():
    start = numbered(10, 10), numbered(15, 15)
    assert reach(*start, numbered(35, 35)) == [(0, 10), (10, 15), (0, 35)]
    assert reach(*start, numbered(34, 34))[2] == (15, 34)
    assert reach(*start, numbered(35, 15, 35))[2] == (15, 35)


def test_a_marker_on_the_block_that_varies_is_never_read():
    assert reach(numbered(6, 6, last="A"), numbered(6, 6, last="B")) == [(0, 6), (0, 6)]
    assert reach(numbered(6, last="A") | MARK, numbered(6, last="B") | MARK) == [(0, 6), (0, 6)]
    assert reach(numbered(6, 5, last="A"), numbered(6, 5, last="B")) == [(0, 5), (5, 0)]


def test_automatic_caching_moves_with_the_conversation():
    assert reach(*(claude(chat(turns), [text(POLICY)], **MARK) for turns in (2, 3, 4))) == [(0, 4), (4, 6), (6, 8)]


def test_four_markers_give_four_segments():
    def request(messages, document=DOCUMENT):
        return claude(rolling(messages), [text(POLICY, True), text(document, True)], tools=[tool("find", **MARK)])

    first = request(chat(2))
    assert reach(first, request(chat(3)))[1][0] == 6
    assert reach(first, request(chat(2), "Another document."))[1][0] == 2
    assert reach(first, request([user("Another start."), *chat(2)[1:]]))[1][0] == 3


@pytest.mark.parametrize(("model", "read"), [("claude-sonnet-4-6", 5), ("claude-sonnet-4-5", 1)])
def test_older_models_drop_earlier_thinking_when_the_user_speaks(model, read):
    thought = {"type": "thinking", "thinking": "Look it up.", "signature": "a"}
    loop = [user("Where is it?"), assistant(thought, call(1)), user(result(1, "Shipped"))]
    later = [*loop, assistant(thought | {"signature": "b"}, "On its way."), user("Thanks.")]
    requests = claude(rolling(loop), model=model), claude(rolling(later), model=model)
    assert reach(*requests)[1][0] == read
    assert found(*requests) == []


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        (
            {"thinking": {"type": "enabled", "budget_tokens": 4000}},
            {"thinking": {"type": "enabled", "budget_tokens": 8000}},
        ),
        ({"model": "claude-opus-4-8"}, {"model": "claude-opus-4-8", "output_config": {"effort": "medium"}}),
        (
            {"container": {"skills": [{"skill_id": "xlsx"}]}},
            {"container": {"skills": [{"skill_id": "xlsx"}, {"skill_id": "pptx"}]}},
        ),
    ],
    ids=["thinking budget", "effort", "skills"],
)
def test_a_changed_setting_writes_the_messages_again(usual, other):
    request = claude([user(text(POLICY, True))], system=[])
    assert reach(request | usual, request | usual, request | other) == [(0, 1), (1, 0), (0, 1)]


def test_a_warm_up_needs_its_marker_ahead_of_the_placeholder():
    assert reach(claude([user("warm")], max_tokens=0), claude(chat(1)))[1] == (1, 0)
    automatic = {"system": [text(POLICY)], **MARK}
    assert reach(claude([user("warm")], max_tokens=0, **automatic), claude(chat(1), **automatic))[1][0] == 0


def test_an_appended_system_message_keeps_the_history():
    history = rolling(chat(2))
    assert reach(claude(history), claude([*history, {"role": "system", "content": "Be brief."}]))[1][0] == 4


def item(role, content, ttl=None):
    marker = {"prompt_cache_breakpoint": {"mode": "explicit", "ttl": ttl}} if ttl else {}
    return {"role": role, "content": [{"type": "input_text", "text": content, **marker}]}


def responses(*items, mode="implicit", **fields):
    return {"model": "gpt-6.1-sol", "input": list(items), "prompt_cache_options": {"mode": mode}, **fields}


DEVELOPER, MARKED = item("developer", POLICY), item("developer", POLICY, "30m")
A, B = item("user", "Where is it?"), item("user", "When does it come?")


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (responses(DEVELOPER, A), responses(DEVELOPER, B), (0, 2)),
        (responses(MARKED, A, mode="explicit"), responses(MARKED, B, mode="explicit"), (1, 0)),
        (responses(DEVELOPER, A), responses(DEVELOPER, A, item("user", "And?", "30m"), mode="explicit"), (0, 3)),
        (responses(DEVELOPER, A), responses(DEVELOPER, A, B), (2, 3)),
        (
            responses(DEVELOPER, A),
            responses(DEVELOPER, item("user", "Where is it?", "30m"), item("user", "And?", "30m"), mode="explicit"),
            (2, 3),
        ),
        (responses(DEVELOPER, A), responses(DEVELOPER, item("user", "Where is it? And when?")), (0, 2)),
        (responses(DEVELOPER), responses(DEVELOPER, A), (1, 2)),
        (
            responses(DEVELOPER, A, tools=[{"type": "function", "name": "a"}]),
            responses(DEVELOPER, A, tools=[{"type": "function", "name": "b"}]),
            (0, 3),
        ),
        (responses(MARKED), responses(DEVELOPER, item("user", DOCUMENT, "12h")), (0, 2)),
        (responses(item("developer", POLICY, "12h")), responses(DEVELOPER, item("user", DOCUMENT, "30m")), (1, 2)),
    ],
    ids=[
        "new question",
        "marked start",
        "mode switched",
        "appended",
        "both marked",
        "message extended",
        "pre-warmed",
        "tool renamed",
        "12h after 30m",
        "30m after 12h",
    ],
)
def test_gpt_from_5_6_on_reads_at_message_ends_and_markers(first, second, expected):
    assert reach(first, second)[1] == expected


@pytest.mark.parametrize("ttls", [("12h", "30m"), ("30m", "12h")])
def test_a_cold_request_with_two_lifetimes_writes_everything(ttls):
    assert reach(responses(item("developer", POLICY, ttls[0]), item("user", DOCUMENT, ttls[1]))) == [(0, 2)]


@pytest.mark.parametrize(("model", "step"), [("gpt-5.4", 128), ("gpt-5.5", 2048)])
def test_earlier_gpts_read_any_shared_start_in_steps(model, step):
    _, second = review(gpt([user(question)], model, POLICY * 2) for question in "AB").requests
    assert second.predicted.read % step == 0
    assert 0 < second.predicted.uncached <= step


def test_deepseek_reads_whole_requests_and_a_start_that_it_saw_twice():
    assert reach(*(gpt(chat(turns), "deepseek-chat") for turns in (1, 2))) == [(0, 0), (2, 0)]
    assert reach(*(gpt([user(question)], "deepseek-chat") for question in "BCD")) == [(0, 0), (0, 0), (1, 0)]


def test_history_on_the_server_is_read_through_the_previous_response():
    first = Exchange("", responses(DEVELOPER, A), response=lambda: [{"id": "resp_1"}])
    assert reach(first, responses(B, previous_response_id="resp_1"))[1] == (2, 4)
    assert reach(*(responses(*items, conversation="conv_1") for items in ([DEVELOPER, A], [B])))[1] == (2, 4)
    changed = responses(B, previous_response_id="resp_1", tools=[{"type": "function", "name": "find"}])
    assert found(first, changed) == [("tools-changed", "error", 2)]


def test_nothing_is_cached_under_the_minimum_of_the_model():
    assert reach(*[claude(chat(1), model="claude-haiku-4-5")] * 2) == [(0, 0), (0, 0)]
