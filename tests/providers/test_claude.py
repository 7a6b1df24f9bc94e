"""What Claude's cache does beyond the worked examples."""

import pytest

from prefix_snapshot._core.exchange import Exchange
from tests.providers.support import THOUGHT, answered, errors, reads, thinking_chat
from tests.reviewing import (
    MARK,
    POLICY,
    assistant,
    call,
    chat,
    claude,
    found,
    predicted,
    result,
    review,
    rolling,
    text,
    tool,
    user,
)

WEB_SEARCH = {"type": "web_search_20250305", "name": "web_search"}


def continued(number, *parts):
    thread = {"type": "continue", "previous_message_id": f"m{number - 1}"}
    return answered(claude([user(*parts)], system=[], thread=thread), f"m{number}")


def test_a_thread_keeps_its_tools_and_system_text_but_not_the_markers_of_its_messages():
    first = answered(claude(rolling(chat(1)), tools=[tool("find"), WEB_SEARCH], thread={"type": "create"}), "m0")
    later = [continued(number, text(f"And {number}?", True)) for number in range(1, 6)]

    assert found(first, *later) == []
    assert reads(first, *later) == [False, *[True] * 5]
    assert errors(first, continued(1, *(text(part, True) for part in "abcd"))) == ["too-many-breakpoints"]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://bedrock.test/model/anthropic.claude-sonnet-4-6/invoke", ["invalid-breakpoint"]),
        ("https://claude.googleapis.com/v1alpha/projects/p/workspaces/w/invoke/v1/messages", []),
    ],
)
def test_only_bedrock_refuses_a_top_level_marker(url, expected):
    assert errors(Exchange(url, claude(chat(1), **MARK))) == expected


class TestBoundThinking:
    def requests(self, model, **fields):
        """The second has lost the unmarked end of the first."""
        first = claude([user(text(chat(1)[0]["content"][0]["text"], True), "It is Monday.")])
        return [body | {"model": model, **fields} for body in (first, claude(rolling(thinking_chat(2))))]

    @pytest.mark.parametrize(
        ("model", "behaviour", "refused"),
        [
            ("claude-fable-5-2", None, True),
            ("claude-fable-5-2", "drop_block", False),
            ("claude-opus-5-5", None, False),
            ("claude-opus-5-5", "error", True),
            ("claude-opus-5", "error", False),
        ],
    )
    def test_unmarked_text_before_it_must_stay(self, model, behaviour, refused):
        thinking = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": behaviour}}
        assert errors(*self.requests(model, thinking=thinking)) == ["messages-changed"] * refused

    def test_so_must_unmarked_system_text(self):
        def request(turns):
            system = [text(POLICY, True), text(f"Open tickets: {turns}")]
            return claude(rolling(thinking_chat(turns)), system, model="claude-fable-5-2")

        assert errors(request(1), request(2)) == ["system-changed"]
        assert "append_context" in review([request(1), request(2)]).findings[-1].fix

    def test_and_a_turn_scoped_message(self):
        reminder = {"role": "system", "clear_at": "next_user_message", "content": "Be brief."}
        question, *rest = rolling(thinking_chat(2))
        first, kept, dropped = (
            claude(messages, model="claude-fable-5-2")
            for messages in ([*rolling([question]), reminder], [question, reminder, *rest], [question, *rest])
        )

        assert found(first, kept) == []
        assert errors(first, dropped) == ["messages-changed"]


@pytest.mark.parametrize(
    ("keep", "expected"), [(None, []), ("all", ["messages-changed"]), ({"type": "thinking_turns", "value": 1}, [])]
)
def test_stripping_old_thinking_breaks_only_where_it_would_have_stayed(keep, expected):
    fields = {"model": "claude-sonnet-4-5"}
    fields["context_management"] = {"edits": [{"type": "clear_thinking_20251015", "keep": keep}]}
    first = [user("Where is it?"), assistant(THOUGHT, call(1)), user(result(1, "Late"))]
    second = [first[0], assistant(call(1)), first[2], assistant("It is late."), user("Why?")]

    assert errors(claude(rolling(first), **fields), claude(rolling(second), **fields)) == expected


@pytest.mark.parametrize(("summary", "expected"), [("Two parcels are late.", []), (None, ["messages-changed"])])
def test_what_precedes_a_compaction_may_be_dropped_unless_it_failed(summary, expected):
    since = [assistant({"type": "compaction", "content": summary}, "Both are on their way now."), user("Thanks.")]
    whole = claude(rolling([*chat(2), *since]))
    short = claude(rolling([*since, assistant("You are welcome."), user("Bye.")]))

    assert errors(whole, short) == expected


@pytest.mark.parametrize(("edited", "expected"), [("track", ["messages-changed"]), ("refund", [])])
def test_a_deferred_tool_counts_where_the_history_refers_to_it(edited, expected):
    def request(more, edited=None):
        tools = [tool(name, defer_loading=True, strict=name == edited) for name in ("track", "refund")]
        loaded = [assistant(call(1)), user(result(1, [{"type": "tool_reference", "tool_name": "track"}]))]
        return claude(rolling([user("Where is it?"), *loaded, *more]), tools=[tool("find"), *tools])

    assert errors(request([]), request([assistant("It is late."), user("Why?")], edited)) == expected


@pytest.mark.parametrize("marked", ["find", "web_search"])
def test_switching_web_search_on_keeps_the_entry_of_the_tools(marked):
    def request(turns, *tools):
        tools = [tool("find", description=POLICY), *tools]
        tools[-1 if marked == "web_search" else 0] |= MARK
        return claude(rolling(chat(turns)), tools=tools)

    requests = request(1), request(2, dict(WEB_SEARCH))
    _, second = review(requests).requests

    assert errors(*requests) == ["settings-changed"]
    assert second.predicted.read == second.prompt.tokens_before(1)


def test_an_hour_marker_reads_a_five_minute_entry():
    hour = [text(POLICY) | {"cache_control": {"type": "ephemeral", "ttl": "1h"}}]
    first, second = predicted(claude(chat(1)), claude(chat(2), hour))
    assert (second.read, second.write) == (first.write, 0)


@pytest.mark.parametrize(
    ("model", "minimum"),
    [("claude-mythos-preview", 2048), ("claude-3-5-haiku-latest", 2048), ("us.anthropic.claude-opus-4-7", 4096)],
)
def test_the_minimum_by_model(model, minimum):
    [step] = review([claude(chat(1), model=model)]).requests
    assert step.prompt.policy.minimum == minimum


@pytest.mark.parametrize(("effort", "expected"), [("high", []), ("low", ["settings-changed"])])
def test_the_default_effort_may_be_spelled_out(effort, expected):
    first, second = (claude(rolling(chat(turns)), model="claude-mythos-5-2") for turns in (1, 2))
    assert errors(first, second | {"output_config": {"effort": effort}}) == expected
