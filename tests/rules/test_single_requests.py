"""Rules that need one request, or the first requests of several conversations."""

from datetime import datetime, timezone

import pytest

from prefix_snapshot._core.exchange import Exchange
from tests.reviewing import MARK, POLICY, assistant, chat, claude, found, gpt, review, rolling, text, tool, user

HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "a"}
NOW = datetime(2031, 3, 14, 9, 26, 53, tzinfo=timezone.utc)


@pytest.mark.parametrize(
    ("request_", "rule"),
    [
        (claude(rolling(chat(3), 4)), "too-many-breakpoints"),
        (claude([*rolling(chat(2), 3), *chat(3)[3:]], **MARK), "too-many-breakpoints"),
        (claude([user(text("Hi") | HOUR)]), "ttl-order"),
        (claude(chat(1), **HOUR), "ttl-order"),
        (claude([user("Hi", text("", True))]), "invalid-breakpoint"),
        (claude([user("Hi"), assistant(THOUGHT | MARK, "Yes?"), user("Well?")]), "invalid-breakpoint"),
        (claude(chat(1), tools=[tool("rare", defer_loading=True, **MARK)]), "invalid-breakpoint"),
        (claude([user(text("Hi") | {"cache_control": {"type": "ephemeral", "ttl": "2h"}})]), "invalid-breakpoint"),
        (claude([user(text("Hi") | HOUR)], [text(POLICY)], **MARK), "invalid-breakpoint"),
        (
            Exchange("https://bedrock.test/model/anthropic.claude-sonnet-4-6/invoke", claude(chat(1), **MARK)),
            "invalid-breakpoint",
        ),
        (claude(chat(1), f"{POLICY}<dynamic_context>\nTier: gold\n</dynamic_context>"), "boundary-not-split"),
        (claude(chat(1), f"{POLICY}__GEODE_PROMPT_CACHE_BOUNDARY__Tier: gold"), "boundary-not-split"),
    ],
)
def test_errors(request_, rule):
    assert found(request_) == [(rule, "error", 1)]


@pytest.mark.parametrize(
    ("request_", "rule"),
    [
        (claude(chat(1), [text(POLICY)]), "no-breakpoint"),
        (claude(chat(1), "Be brief."), "below-minimum"),
        (claude(chat(1), [text(POLICY, True), text(POLICY[:2000])]), "dynamic-too-large"),
        ({"model": "gpt-6.2", "instructions": POLICY, "input": "Hi"}, "uncached-instructions"),
        ({"model": "gpt-5.4", "messages": [user(text("Hi") | {"prompt_cache_breakpoint": {}})]}, "invalid-breakpoint"),
    ],
)
def test_warnings(request_, rule):
    assert found(request_) == [(rule, "warning", 1)]


@pytest.mark.parametrize(
    "request_",
    [
        claude(rolling(chat(3), 3)),
        claude(rolling(chat(1)), [text(POLICY) | HOUR]),
        claude(chat(1), f"{POLICY}Facts come in a <dynamic_context> tag."),
        claude(chat(1), [text("Be brief.")]),
        claude(rolling(chat(2), 3), tools=[tool("a") | {"input_schema": {"properties": MARK}}]),
        claude(chat(1), [text(POLICY)], tools=[tool("a", description=POLICY, **MARK)]),
        gpt(chat(1), system="Be brief."),
        {"model": "gpt-6.2", "instructions": "It is noon.", "input": [{"role": "developer", "content": POLICY}]},
    ],
)
def test_sound_requests(request_):
    assert found(request_) == []


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (("2031-03-14", "2031-03-15"), ("volatile-prefix", "error", 2)),
        (("/home/ann/app", "/home/bo/app"), ("volatile-prefix", "error", 2)),
        (
            ("0f8fad5b-d9cb-469f-a165-70867728950e", "7c9e6679-7425-40de-944b-e07fc1f90ae7"),
            ("volatile-prefix", "error", 2),
        ),
        (("a gold customer", "a silver customer"), ("prefix-fragmented", "warning", 2)),
    ],
)
def test_conversations_whose_static_prefixes_differ_by_a_value(values, expected):
    *others, last = found(*(claude([user(value)], f"Serve {value}\n{POLICY}") for value in values))
    assert last == expected
    assert others == [("shared-text-after-variable", "warning", 2)] * (expected[1] == "warning")


def test_one_fixed_date_and_different_agents_are_no_variants():
    dated = f"Prices as of 2031-03-14.\n{POLICY}"
    assert found(claude([user("A")], dated), claude([user("B")], dated), claude([user("C")], POLICY.upper())) == []


def test_a_shared_document_without_a_marker_of_its_own_is_never_read():
    def ask(question, marked):
        return claude([user(text(POLICY.upper(), marked), text(question, True))])

    assert found(ask("Why?", False), ask("When?", False)) == [("unread-breakpoint", "warning", 2)]
    assert found(ask("Why?", True), ask("When?", True)) == []


@pytest.mark.parametrize(
    ("spelling", "is_live"),
    [
        *(
            (each, True)
            for each in ("%Y-%m-%dT%H:%M:%S", "%d.%m.%Y", "%m/%d/%y", "%A, %B %d, %Y", "%Y%m%d", "%H:%M:%S")
        ),
        *((each, False) for each in ("2030-03-14", "March 15, 2031", "09:00", "09:26:00", "03:12:45", "1700000000")),
        (str(int(NOW.timestamp())), True),
    ],
)
def test_the_clock_as_the_test_saw_it(spelling, is_live):
    sent = Exchange("", claude(chat(1), f"At {NOW:{spelling}}\n{POLICY}"), sent_at=NOW.timestamp())
    assert found(sent) == [("volatile-prefix", "error", 1)] * is_live


def test_the_clock_in_a_lead_in_only_warns():
    messages = [user(f"Today is {NOW:%Y-%m-%d}."), assistant("Noted."), user("Hi")]
    assert found(Exchange("", gpt(messages), sent_at=NOW.timestamp())) == [("volatile-prefix", "warning", 1)]


@pytest.mark.parametrize(
    ("model", "rules_of"),
    [
        ("claude-sonnet-9", "the newest Claude"),
        ("gpt-7", "the newest GPT"),
        ("gemini-9-pro", "the newest Gemini"),
        ("house-model", "an automatic prefix cache"),
    ],
)
def test_an_unknown_model_gets_its_familys_newest_rules_and_a_note(model, rules_of):
    [note] = review([gpt(chat(1), model)]).notes
    assert note.startswith(model)
    assert note.endswith(rules_of)


def test_one_prompt_through_two_apis_cannot_be_shared_and_is_not_called_fragmented():
    through_chat = gpt(chat(1), tools=[{"type": "function", "function": tool("find")}])
    tools = [{"type": "function", **tool("find")}]
    assert found(through_chat, {"model": "gpt-5.4", "instructions": POLICY, "input": "Hi", "tools": tools}) == []
