import copy
import json
import re
import subprocess
import sys
from types import SimpleNamespace

import httpx2
import pytest
from anthropic import Anthropic, beta_tool
from anthropic.types import ParsedTextBlock, ThinkingBlock, ToolUseBlock
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessage

from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot.layout import append_context, mark_recent_messages, split_system, with_dynamic_context
from tests.reviewing import POLICY, predicted, review

CLAUDE = "claude-sonnet-4-6"
SENTINEL = "__GEODE_PROMPT_CACHE_BOUNDARY__"
TAGGED = "<dynamic_context>\nMonday\n</dynamic_context>"
MARKER = {"type": "ephemeral"}
HOUR = {"type": "ephemeral", "ttl": "1h"}
BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "abc"}


def text(words, marker=None):
    return {"type": "text", "text": words} | ({"cache_control": marker} if marker else {})


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def chat(length):
    return [{"role": ("user", "assistant")[number % 2], "content": f"Turn {number}"} for number in range(length)]


def marked_messages(messages):
    return [number for number, message in enumerate(messages) if "cache_control" in json.dumps(message)]


class TestSplitSystem:
    @pytest.mark.parametrize(
        ("prompt", "blocks"),
        [
            (f"Rules\n\n{SENTINEL}\n\nMonday", [text("Rules", MARKER), text("Monday")]),
            (f"Rules\n\n{TAGGED}", [text("Rules", MARKER), text(TAGGED)]),
            (f"Rules{SENTINEL}\n{TAGGED}", [text("Rules", MARKER), text(TAGGED)]),
            (f"Rules{SENTINEL}Monday{SENTINEL}", [text("Rules", MARKER), text("Monday")]),
            ("Rules\r\n<dynamic_context>\r\nMonday", [text("Rules", MARKER), text("<dynamic_context>\r\nMonday")]),
            ("Read <dynamic_context> first.\n", [text("Read <dynamic_context> first.\n", MARKER)]),
            (f"Rules\n{SENTINEL}\n", [text("Rules", MARKER)]),
            (f" \n{SENTINEL}Monday", [text("Monday")]),
            (" \n", []),
        ],
    )
    def test_default_boundaries(self, prompt, blocks):
        assert split_system(prompt) == blocks

    def test_a_boundary_of_ones_own(self):
        assert split_system("Rules [*] Monday", boundary="[*]") == [text("Rules", MARKER), text("Monday")]
        assert split_system("Rules <env>", boundary=re.compile("(?=<env>)")) == [text("Rules", MARKER), text("<env>")]

    def test_the_dynamic_half_can_be_dropped(self):
        assert split_system(f"Rules\n{TAGGED}", keep_dynamic=False, ttl="1h") == [text("Rules", HOUR)]


class TestMarkRecentMessages:
    def test_marks_the_last_three(self):
        assert mark_recent_messages(chat(4)) == [
            chat(4)[0],
            assistant(text("Turn 1", MARKER)),
            user(text("Turn 2", MARKER)),
            assistant(text("Turn 3", MARKER)),
        ]

    def test_marking_again_rolls_the_markers_forward(self):
        assert marked_messages(mark_recent_messages([*mark_recent_messages(chat(3)), *chat(5)[3:]])) == [2, 3, 4]

    def test_old_markers_go_from_nested_content_but_not_from_tool_arguments(self):
        call = {"type": "tool_use", "id": "a", "name": "set_header", "input": {"cache_control": "no-store"}}
        document = {"type": "document", "source": {"type": "content", "content": [text("Page", MARKER)]}}
        result = {"type": "tool_result", "tool_use_id": "a", "content": [text("Done", MARKER), document]}

        kept, cleared = mark_recent_messages([assistant(call), user(result)], count=0)

        assert kept == assistant(call)
        assert "cache_control" not in json.dumps(cleared)

    def test_passes_over_what_takes_no_marker(self):
        messages = [user(text("Hi"), text(TAGGED)), assistant(text("Hello"), THINKING, text(" ")), user()]

        assert mark_recent_messages(messages) == [
            user(text("Hi", MARKER), text(TAGGED)),
            assistant(text("Hello", MARKER), THINKING, text(" ")),
            user(),
        ]

    @pytest.mark.parametrize("content", ["", None, [THINKING]])
    def test_a_message_with_nothing_to_mark_stays_as_it_is(self, content):
        messages = [{"role": "assistant", "content": content}]

        assert mark_recent_messages(messages) == messages

    def test_system_messages_are_not_marked_and_leading_ones_keep_their_markers(self):
        leading = {"role": "system", "content": [text("Rules", MARKER), text("More", MARKER)]}
        messages = [leading, *chat(3), {"role": "system", "content": "Be brief"}]

        assert marked_messages(mark_recent_messages(messages)) == [0, 2, 3]

    @pytest.mark.parametrize(("taken", "marked"), [(0, [2, 3, 4]), (1, [3, 4]), (2, [4]), (3, []), (4, [])])
    def test_stays_within_four_markers(self, taken, marked):
        system, tools = [text("Rules", MARKER)] * taken, [{"name": "find", "cache_control": MARKER}]

        assert marked_messages(mark_recent_messages(chat(5), system=system, tools=tools)) == marked

    @pytest.mark.parametrize(
        ("system", "ttl"), [("Rules", "1h"), ([text("A", HOUR)], "1h"), ([text("A", MARKER)], "5m")]
    )
    def test_an_hour_is_shortened_after_a_five_minute_marker(self, system, ttl):
        assert mark_recent_messages(chat(1), ttl="1h", system=system) == [user(text("Turn 0", MARKER | {"ttl": ttl}))]

    def test_sdk_blocks_become_what_the_sdk_would_send(self):
        call = {"type": "tool_use", "id": "a", "name": "find", "input": {"z": 1, "a": None}}
        blocks = [
            ParsedTextBlock[dict](**text("{}"), parsed_output={}),
            ToolUseBlock(**call),
            ThinkingBlock(**THINKING),
        ]

        assert mark_recent_messages([assistant(*blocks)]) == [
            assistant(text("{}"), call | {"cache_control": MARKER}, THINKING)
        ]

    def test_takes_a_tool_runners_tools_and_a_fake_clients_blocks(self):
        @beta_tool(cache_control=MARKER)
        def find() -> str:
            """Find an order."""

        messages = [*chat(1), assistant(SimpleNamespace(type="text", text="Hello"))]

        marked = mark_recent_messages(messages, tools=[find] * 3)

        assert marked == [*chat(1), assistant(text("Hello", MARKER))]


class TestContextForClaude:
    def add(self, messages, **request):
        return with_dynamic_context({"model": CLAUDE, "messages": messages, **request}, "Monday")

    def test_goes_after_the_last_marker(self):
        request = self.add(mark_recent_messages(chat(1)), max_tokens=5)

        assert request == {"model": CLAUDE, "max_tokens": 5, "messages": [user(text("Turn 0", MARKER), text(TAGGED))]}

    def test_marking_may_come_first_or_second(self):
        first = self.add(mark_recent_messages(chat(3)))["messages"]

        assert first == mark_recent_messages(self.add(chat(3))["messages"])

    def test_automatic_caching_becomes_a_marker_ahead_of_it(self):
        request = self.add([*chat(2), user()], cache_control=HOUR)

        assert "cache_control" not in request
        assert request["messages"][1:] == [assistant(text("Turn 1", HOUR)), user(text(TAGGED))]

    def test_a_prefill_stays_last_and_gives_up_its_marker(self):
        request = self.add([user(text("Hi")), assistant(text("{", MARKER))])

        assert request["messages"] == [user(text("Hi", MARKER), text(TAGGED)), assistant(text("{"))]

    def test_follows_a_tool_message_in_openai_format(self):
        messages = [*chat(2), {"role": "tool", "tool_call_id": "a", "content": "Done"}]

        assert self.add(messages)["messages"] == [*messages, user(text(TAGGED))]

    def test_a_system_parameter_shows_the_format_whatever_the_model(self):
        assert self.add([], model="glm-5", system="Rules", cache_control=MARKER)["messages"] == [user(text(TAGGED))]


class TestContextForOpenAI:
    CONTEXT = ({"role": "developer", "content": TAGGED},)

    @pytest.mark.parametrize("model", ["gpt-5.5", "gpt-5-mini", "gpt-4o", "gpt-35-turbo", "o3", "deepseek-chat"])
    def test_without_breakpoints_it_is_a_final_message(self, model):
        request = with_dynamic_context({"model": model, "messages": chat(1)}, "Monday")

        assert request["messages"] == [*chat(1), {"role": "user", "content": TAGGED}]

    @pytest.mark.parametrize("model", ["gpt-5.6-sol", "gpt-6-luna", "openai/gpt-6.2-astra"])
    def test_from_gpt_5_6_it_is_behind_a_breakpoint(self, model):
        request = with_dynamic_context({"model": model, "messages": chat(1)}, "Monday")

        assert request["messages"] == [user(text("Turn 0") | BREAKPOINT), *self.CONTEXT]

    def test_responses_input_may_be_a_string_or_end_in_a_tool_result(self):
        part = {"type": "input_text", "text": "Hi"} | BREAKPOINT
        result = {"type": "function_call_output", "call_id": "a", "output": "Hi"}

        for given_input, expected in ("Hi", user(part)), ([result], result | {"output": [part]}):
            request = with_dynamic_context({"model": "gpt-6-sol", "input": given_input}, "Monday")
            assert request["input"] == [expected, *self.CONTEXT]

    def test_what_the_model_wrote_is_not_marked(self):
        reply = ChatCompletionMessage(role="assistant", content="Hello")

        request = with_dynamic_context({"model": "gpt-6-sol", "messages": [*chat(1), reply]}, "Monday")

        assert request["messages"] == [user(text("Turn 0") | BREAKPOINT), reply, *self.CONTEXT]

    def test_explicit_mode_also_marks_where_the_previous_request_ended(self):
        request = {"model": "gpt-6-sol", "messages": chat(5), "prompt_cache_options": {"mode": "explicit"}}

        messages = with_dynamic_context(request, "Monday")["messages"]

        assert [number for number, message in enumerate(messages) if "breakpoint" in json.dumps(message)] == [2, 4]


def test_context_is_wrapped_once_and_blank_context_adds_nothing():
    request = {"model": CLAUDE, "messages": chat(1)}

    assert with_dynamic_context(request, TAGGED + "\n") == with_dynamic_context(request, "Monday")
    assert with_dynamic_context(request, " ") == request


def test_long_context_warns_at_the_caller_unless_the_budget_is_raised():
    request = {"model": CLAUDE, "messages": chat(1)}

    with pytest.warns(UserWarning, match="about 500 tokens, over the budget of 256") as caught:
        warned = with_dynamic_context(request, "word" * 500)

    assert caught[0].filename == __file__
    assert with_dynamic_context(request, "word" * 500, budget=500) == warned


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: split_system("Rules", boundary=""), "boundary"),
        (lambda: split_system("Rules", ttl="2h"), "ttl"),
        (lambda: mark_recent_messages([], count=-1), "count"),
        (lambda: with_dynamic_context({"prompt": ""}, "Monday"), '"messages" or "input"'),
        (lambda: append_context([], "Monday"), "user's turn"),
        (lambda: append_context(chat(2), "Monday"), "user's turn"),
    ],
)
def test_a_wrong_argument_is_named(call, complaint):
    with pytest.raises(ValueError, match=complaint):
        call()


def test_importing_it_loads_nothing_beyond_the_standard_library():
    script = "import sys; before = set(sys.modules); import prefix_snapshot.layout; print(*set(sys.modules) - before)"

    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    foreign = {name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names}
    assert {name.partition("._")[0] for name in foreign} == {"prefix_snapshot", "prefix_snapshot.layout"}


quickly = settings(max_examples=60, derandomize=True, deadline=None, database=None)
words = st.text("ab é\n", max_size=6)
ttls = st.sampled_from([None, "5m", "1h"])
# For each turn: the question, whether it is a plain string, and what the reply holds besides text.
turns = st.lists(st.tuples(words, st.booleans(), st.sampled_from(["text", "thinking", "tool"])), min_size=1, max_size=5)


def unchanged(function, *args, **kwargs):
    before = copy.deepcopy((args, kwargs))
    result = function(*args, **kwargs)
    assert (args, kwargs) == before
    return result


def errors(path, requests):
    exchanges = [Exchange(f"https://llm.example/v1/{path}", json.dumps(request).encode()) for request in requests]
    return [(finding.rule, finding.message) for finding in review(exchanges).findings if finding.severity == "error"]


class TestReplayedThinking:
    def conversation(self, turn, **fields):
        """What the SDK sends in three turns with a model that binds thinking. `turn` gives the history and the call."""
        requests = []

        def answer(request):
            requests.append(json.loads(request.content))
            content = [THINKING | {"signature": f"s{len(requests)}"}, text(f"Reply {len(requests)}")]
            return httpx2.Response(200, json={"type": "message", "role": "assistant", "content": content})

        request = {"model": "claude-fable-5-2", "max_tokens": 9, "system": split_system(POLICY), **fields}
        history = []
        with Anthropic(api_key="k", http_client=httpx2.Client(transport=httpx2.MockTransport(answer))) as client:
            for minute in range(3):
                history.append({"role": "user", "content": f"Question {minute}"})
                history, call = turn(history, request, f"Minute {minute}")
                history.append({"role": "assistant", "content": client.messages.create(**call).content})
        return requests

    def test_a_context_that_is_dropped_again_is_an_error(self):
        def turn(history, request, context):
            return history, with_dynamic_context(request | {"messages": mark_recent_messages(history)}, context)

        [(rule, message)] = errors("messages", self.conversation(turn))

        assert rule == "messages-changed"
        assert "thinking" in message

    @pytest.mark.parametrize(
        ("mark", "fields"), [(mark_recent_messages, {}), (list, {"cache_control": MARKER})], ids=["marked", "automatic"]
    )
    def test_an_appended_context_stays_and_each_turn_reads_the_last(self, mark, fields):
        def turn(history, request, context):
            history = unchanged(append_context, history, context)
            return history, request | {"messages": mark(history)}

        requests = self.conversation(turn, **fields)

        assert review(requests).findings == []
        assert re.findall(r"Minute \d", json.dumps(requests[-1])) == ["Minute 0", "Minute 1", "Minute 2"]
        first, second, third = predicted(*requests)
        assert (second.read, third.read) == (first.write, second.read + second.write)

    def test_where_the_context_goes(self):
        outcome = {"type": "tool_result", "tool_use_id": "a", "content": "Late"}
        tool_message, reminder = {"role": "tool", "content": "Late"}, {"role": "system", "content": "Be brief."}

        assert append_context([user(outcome), reminder], "Monday") == [user(outcome, text(TAGGED)), reminder]
        assert append_context([tool_message], TAGGED) == [tool_message, user(text(TAGGED))]
        assert append_context(chat(1), " ") == chat(1)


@quickly
@given(
    turns=turns,
    prompt=st.lists(words | st.sampled_from([SENTINEL, f"\n{TAGGED}"]), max_size=4).map("".join),
    system_ttl=ttls,
    message_ttl=ttls,
    marked_tools=st.integers(0, 2),
    caching=st.sampled_from(["markers", "markers kept in history", "context kept in history", "automatic"]),
)
def test_a_claude_conversation_gets_no_error(turns, prompt, system_ttl, message_ttl, marked_tools, caching):
    tools = [{"name": f"tool{n}", "input_schema": {}, "cache_control": HOUR} for n in range(marked_tools)]
    system = split_system(prompt, ttl=system_ttl)
    history, requests, results = [], [], []
    for number, (question, is_string, reply) in enumerate(turns):
        asked = f"Question {number}{question}"
        history.append({"role": "user", "content": asked if is_string and not results else [*results, text(asked)]})
        request = {"model": CLAUDE, "tools": tools, "system": system, "messages": list(history)}
        if caching == "automatic":
            request["cache_control"] = MARKER
        else:
            request["messages"] = unchanged(mark_recent_messages, history, ttl=message_ttl, system=system, tools=tools)
        requests.append(unchanged(with_dynamic_context, request, f"Minute {number}"))

        kept = {"markers kept in history": request, "context kept in history": requests[-1]}.get(caching)
        history = list(kept["messages"]) if kept else history
        call = {"type": "tool_use", "id": f"call{number}", "name": "tool0", "input": {}}
        history.append(
            assistant(text(f"Reply {number}"), {"text": text(""), "thinking": THINKING, "tool": call}[reply])
        )
        results = [{"type": "tool_result", "tool_use_id": call["id"], "content": question}] if reply == "tool" else []

    assert errors("messages", requests) == []


@quickly
@given(
    turns=turns,
    model=st.sampled_from(["gpt-5.4", "gpt-5.6-sol", "gpt-6.2-astra", "deepseek-chat"]),
    key=st.sampled_from(["messages", "input"]),
    mode=st.sampled_from(["implicit", "explicit"]),
)
def test_an_openai_conversation_gets_no_error(turns, model, key, mode):
    history, requests = [{"role": "system", "content": "Rules"}], []
    following = None
    for number, (question, is_string, reply) in enumerate(turns):
        asked = f"Question {number}{question}"
        parts = [{"type": "text" if key == "messages" else "input_text", "text": asked}]
        history.append(following or {"role": "user", "content": asked if is_string else parts})
        request = {"model": model, key: history, "prompt_cache_options": {"mode": mode}}
        requests.append(unchanged(with_dynamic_context, request, f"Minute {number}"))

        call_id, function, following = f"call{number}", {"name": "find", "arguments": f'{{"page": {number}}}'}, None
        if reply != "tool":
            history.append({"role": "assistant", "content": f"Reply {number}"})
        elif key == "messages":
            history.append(
                {"role": "assistant", "tool_calls": [{"id": call_id, "type": "function", "function": function}]}
            )
            following = {"role": "tool", "tool_call_id": call_id, "content": f"Result {number}"}
        else:
            history.append({"type": "function_call", "call_id": call_id, **function})
            following = {"type": "function_call_output", "call_id": call_id, "output": f"Result {number}"}

    assert errors("chat/completions" if key == "messages" else "responses", requests) == []
