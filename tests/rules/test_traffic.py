"""The warnings about time, routing and text that is paid for and never read, each beside its healthy twin."""

import pytest

from prefix_snapshot._core.exchange import Exchange
from tests.reviewing import (
    POLICY,
    assistant,
    call,
    chat,
    claude,
    found,
    gpt,
    predicted,
    prose,
    result,
    review,
    rolling,
    sent,
    text,
    tool,
    user,
)

NOON = 1_790_000_000
DOCUMENT = prose(1, 2500)


def rules(*requests):
    return [rule for rule, _, _ in found(*requests)]


def turns(*seconds, **fields):
    return [sent(claude(rolling(chat(turn))), NOON + second, **fields) for turn, second in enumerate(seconds, 1)]


def test_an_expired_entry_is_one_warning_with_its_cost_and_no_break():
    engine = review(turns(0, 20, 530, 550, 1100))

    [expired] = engine.findings

    assert (expired.rule, expired.request, expired.occurrences) == ("entry-expired", 3, 2)
    assert expired.message == "its entry lives for 5 min, and was last used 8 min 30 s earlier"
    assert expired.estimated_tokens_lost == engine.requests[1].predicted.total
    assert '"ttl": "1h"' in expired.fix


def test_a_longer_lifetime_is_not_advised_for_a_wait_that_outlasts_it():
    [expired] = review(turns(0, 7200)).findings
    assert "would not pay" in expired.fix


def test_a_longer_lifetime_is_not_advised_where_the_later_writes_outweigh_the_one_miss():
    history, requests = chat(2), turns(0, 400)
    for turn in range(4):
        history = [*history, assistant("More."), user(prose(turn, 2000))]
        requests.append(sent(claude(rolling(history)), NOON + 410 + turn))
    [expired] = review(requests).findings
    assert "would not pay" in expired.fix


def test_usage_that_shows_a_read_overrules_the_model():
    usage = {"input_tokens": 30, "cache_read_input_tokens": 1500}
    assert rules(*turns(0, 400, usage=usage)) == []


def test_a_cold_fan_out_warns_and_one_that_waits_does_not():
    def fan_out(*seconds):
        return rules(*(sent(claude([user(f"Job {each}")]), NOON + each, 5) for each in seconds))

    assert fan_out(0, 0.01, 0.02) == ["concurrent-writes"]
    assert fan_out(0, 5.01, 5.02) == []


def test_short_prompts_lose_nothing_to_time():
    assert rules(*(sent(claude([user("Hi")], "Be brief."), NOON + each, 5) for each in (0, 1, 900))) == [
        "below-minimum"
    ]


@pytest.mark.parametrize(
    "place", [lambda each: {"partition": each}, lambda each: {"url": f"https://{each}.test/v1/messages"}]
)
def test_a_conversation_that_moves_between_caches(place):
    def spread(places):
        return rules(*(sent(claude(rolling(chat(turn))), **place(each)) for turn, each in enumerate(places, 1)))

    assert spread("aba") == ["cache-partitioned"]
    assert spread("aaa") == []


def test_one_shot_calls_that_mark_their_own_text():
    def summaries(count, marked=True):
        return [claude([user(text(prose(number, 2000), marked))], "Sum up.") for number in range(count)]

    [wasted] = review(summaries(3)).findings
    assert (wasted.rule, wasted.occurrences) == ("write-never-read", 3)
    assert rules(*summaries(2)) == []
    assert "write-never-read" not in rules(*summaries(3, marked=False))


@pytest.mark.parametrize(("model", "expected"), [("gpt-5.6-sol", ["write-never-read"]), ("gpt-5.4", [])])
def test_an_implicit_write_counts_only_where_it_has_a_premium(model, expected):
    assert rules(*(gpt([user(prose(number, 2000))], model, "Sum up.") for number in range(4))) == expected


def test_conversations_that_end_early_among_others_waste_nothing():
    firsts = [[user(prose(number, 2000))] for number in range(8)]
    seconds = [[*first, assistant("So."), user("Why?")] for first in firsts[:5]]
    assert rules(*(claude(rolling(messages)) for messages in (*firsts, *seconds))) == []


def test_history_that_piles_up_behind_the_last_marker():
    history, histories = [user("Read the files.")], []
    for number in range(5):
        histories.append(history)
        history = [*history, assistant(call(number)), user(result(number, prose(number, 1500)))]

    assert found(*map(claude, histories)) == [("breakpoint-stalled", "warning", 4)]
    assert rules(*map(claude, histories[:3])) == []
    assert rules(*(claude(rolling(each)) for each in histories)) == []


def test_a_document_that_every_call_sends_behind_the_last_marker():
    assert rules(*(claude([user(DOCUMENT, f"Question {number}")]) for number in range(3))) == ["breakpoint-stalled"]


@pytest.mark.parametrize(
    "parts",
    [
        lambda brief: [brief, DOCUMENT],
        lambda brief: [f"{brief}\n{DOCUMENT}\nThanks."],
    ],
    ids=["two blocks", "one block"],
)
def test_a_shared_text_after_a_brief(parts):
    requests = [{"model": "gpt-5.4", "messages": [user(*parts(brief))]} for brief in ("Look at style.", "Find bugs.")]

    [stranded] = review(requests).findings

    assert (stranded.rule, stranded.path) == ("shared-text-after-variable", "messages[0].content[0]")
    assert stranded.estimated_tokens_lost == pytest.approx(predicted(*requests)[1].total, rel=0.05)


def test_a_shared_text_that_comes_first_or_is_a_tool_result_is_fine():
    assert rules(*(gpt([user(f"{DOCUMENT}\n{brief}")], system="Review.") for brief in "ab")) == []
    fetched = [assistant(call(1)), user(result(1, DOCUMENT))]
    assert rules(*(claude(rolling([user(job), *fetched])) for job in ("Fix it.", "Test it."))) == []


def with_usage(usage, count=4, body=lambda turn: claude(rolling(chat(turn)))):
    bodies = [body(turn) for turn in range(1, count + 1)]
    return [sent(each, usage=usage(size.total)) for each, size in zip(bodies, predicted(*bodies), strict=True)]


def test_usage_that_keeps_showing_no_read():
    def missed(size):
        return {"input_tokens": size, "cache_read_input_tokens": 0}

    assert found(*with_usage(missed)) == [("observed-miss", "warning", 3)]
    assert rules(*with_usage(missed, count=2)) == []


@pytest.mark.parametrize(
    "usage",
    [
        lambda size: {"input_tokens": 10, "cache_read_input_tokens": 0},
        lambda size: {"input_tokens": 1600, "cache_read_input_tokens": 0},
        lambda size: {"input_tokens": size},
    ],
    ids=["tiny stub", "constant stub", "no field"],
)
def test_usage_that_is_no_evidence(usage):
    assert rules(*with_usage(usage)) == []


def test_a_best_effort_cache_may_miss():
    def missed(size):
        return {"prompt_tokens": size, "prompt_tokens_details": {"cached_tokens": 0}}

    assert rules(*with_usage(missed, body=lambda turn: gpt(chat(turn), system=DOCUMENT))) == []


def test_a_retry_with_feedback_is_no_break_even_without_the_first_attempt():
    def attempt(answer):
        return claude(rolling([*chat(2), assistant(answer), user("That is not JSON. Try again.")]))

    first = Exchange("", attempt("Here it is."), response=lambda: [{"content": [text("Sorry, here it is once more.")]}])
    assert rules(first, attempt("Sorry, here it is once more.")) == []


def test_unrelated_calls_that_open_alike_are_no_break_but_an_edited_system_text_is():
    def after(system, tools):
        opener = claude(rolling([user("Hello")]), tools=[tool("find")])
        first = Exchange(
            "", opener, response=lambda: [{"content": [text("Welcome to the boot shop. What do you need?")]}]
        )
        return rules(first, claude(rolling([user("Hello"), assistant("Hi!"), user("Bye")]), system, tools=tools))

    assert "tools-changed" not in after([], [tool("weather")])
    assert after(POLICY + "Be kind.", [tool("find")]) == ["system-changed"]


def test_a_break_only_warns_where_the_markers_are_unknown():
    bodies = [
        {"messages": [{"role": "system", "content": system}, *chat(turn)]}
        for turn, system in ((1, POLICY), (2, "Hi. " + POLICY))
    ]
    assert found(*(Exchange("", body, approximate=True) for body in bodies)) == [("system-changed", "warning", 2)]


def test_a_prompt_that_was_only_built_is_no_request_of_a_conversation():
    built = Exchange("", gpt(chat(1), system=POLICY + "{name}"), approximate=True, is_sent=False)

    engine = review([built, Exchange("", gpt(chat(2), system=POLICY + "Ada"), approximate=True)])

    assert engine.findings == []
    assert [(step.predicted.read, step.parent, bool(step.static.key)) for step in engine.requests] == [
        (0, None, True)
    ] * 2


def test_a_prompt_that_was_sent_under_two_settings_may_go_on_under_either():
    forced = {"tools": [tool("find")], "tool_choice": {"type": "any"}}
    reply = [{"content": [text("This is the answer to question 0.")]}]
    answered = Exchange("", claude(rolling(chat(1)), tools=[tool("find")]), response=lambda: reply)
    going_on = claude(rolling(chat(2)), **forced)

    assert rules(answered, going_on) == ["settings-changed"]
    assert rules(claude(rolling(chat(1)), **forced), answered, going_on) == []
