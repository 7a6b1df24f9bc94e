"""Chat Completions and Responses."""

import json

import openai
import pytest

from prefix_snapshot._offline.answers import FIXED_REPLY
from tests.offline.samples import ASK_CHAT, ASK_RESPONSES, GPT, LONG_PROMPT, QUESTION, SCHEMAS, Ticket

CHAT_TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": schema}} for name, schema in SCHEMAS.items()
]
TOOLS = [{"type": "function", "name": name, "parameters": schema, "strict": False} for name, schema in SCHEMAS.items()]
LONG_QUESTION = [{"role": "developer", "content": LONG_PROMPT}, *QUESTION]


@pytest.fixture(params=["plain", "stream"])
def complete(request, gpt):
    def streamed(**changes):
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        options = {"stream": True, "stream_options": {"include_usage": True}}
        for chunk in gpt.chat.completions.create(**ASK_CHAT | changes | options):
            state.handle_chunk(chunk)
        return state.get_final_completion()

    return (
        streamed if request.param == "stream" else lambda **changes: gpt.chat.completions.create(**ASK_CHAT | changes)
    )


@pytest.fixture(params=["plain", "stream"])
def respond(request, gpt):
    def streamed(**changes):
        with gpt.responses.stream(**ASK_RESPONSES | changes) as stream:
            return stream.get_final_response()

    return streamed if request.param == "stream" else lambda **changes: gpt.responses.create(**ASK_RESPONSES | changes)


def test_chat_gives_queued_answers_and_then_the_fixed_reply(complete, stand_in):
    stand_in.call_tool("find_order", {"order": "A1"})
    stand_in.reply("It left today.")

    call, text, fixed = (complete(tools=CHAT_TOOLS).choices[0] for _ in range(3))

    function = call.message.tool_calls[0].function
    assert (call.finish_reason, function.name, function.arguments) == ("tool_calls", "find_order", '{"order": "A1"}')
    assert (text.finish_reason, text.message.content) == ("stop", "It left today.")
    assert fixed.message.content == FIXED_REPLY


def test_chat_counts_cached_tokens_within_the_prompt_tokens(complete):
    cold, warm = (complete(messages=LONG_QUESTION).usage for _ in range(2))

    assert cold.prompt_tokens_details.cached_tokens == 0
    assert warm.prompt_tokens_details.cached_tokens == cold.prompt_tokens_details.cache_write_tokens > 1024
    assert warm.prompt_tokens == cold.prompt_tokens == warm.total_tokens - warm.completion_tokens


def test_chat_gives_as_many_choices_as_asked_for(complete):
    assert [choice.message.content for choice in complete(n=2).choices] == [FIXED_REPLY] * 2


def test_a_chat_stream_has_no_usage_unless_asked(gpt):
    assert {chunk.usage for chunk in gpt.chat.completions.create(**ASK_CHAT, stream=True)} == {None}


@pytest.mark.parametrize(
    ("choice", "name"),
    [
        ({"type": "function", "function": {"name": "find_order"}}, "find_order"),
        ({"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": CHAT_TOOLS[:1]}}, "find_order"),
        ("required", "finish"),
    ],
)
def test_chat_calls_a_forced_tool(gpt, choice, name):
    completion = gpt.chat.completions.create(**ASK_CHAT, tools=CHAT_TOOLS, tool_choice=choice)

    function = completion.choices[0].message.tool_calls[0].function
    assert (function.name, list(json.loads(function.arguments))) == (name, SCHEMAS[name]["required"])


def test_structured_output_parses(gpt):
    assert gpt.chat.completions.parse(**ASK_CHAT, response_format=Ticket).choices[0].message.parsed.urgency == "low"
    assert gpt.responses.parse(**ASK_RESPONSES, text_format=Ticket).output_parsed.urgency == "low"


def test_json_mode_gives_an_object(gpt):
    mode = {"type": "json_object"}

    assert gpt.chat.completions.create(**ASK_CHAT, response_format=mode).choices[0].message.content == "{}"
    assert gpt.responses.create(**ASK_RESPONSES, text={"format": mode}).output_text == "{}"


def test_responses_gives_queued_answers_and_then_the_fixed_reply(respond, stand_in):
    stand_in.call_tool("find_order", {"order": "A1"})
    stand_in.reply("It left today.")

    call, text, fixed = (respond(tools=TOOLS) for _ in range(3))

    assert (call.output[0].name, call.output[0].arguments) == ("find_order", '{"order": "A1"}')
    assert (text.output_text, fixed.output_text) == ("It left today.", FIXED_REPLY)


def test_responses_deltas_add_up(gpt, stand_in):
    stand_in.call_tool("find_order", {"order": "A1"})
    stand_in.reply("It left today.")

    streams = (gpt.responses.create(**ASK_RESPONSES, stream=True) for _ in range(2))

    joined = ["".join(event.delta for event in stream if event.type.endswith(".delta")) for stream in streams]
    assert joined == ['{"order": "A1"}', "It left today."]


def test_previous_response_id_reads_the_stored_history(respond):
    first = respond(input=LONG_QUESTION)
    second = respond(input="And the other one?", previous_response_id=first.id)

    assert second.usage.input_tokens_details.cached_tokens == first.usage.input_tokens > 1024


def test_a_responses_warm_up_writes_with_its_lifetime_and_gives_no_output(gpt):
    options = {"prewarm": True, "ttl": "12h"}

    response = gpt.responses.create(model=GPT, input=LONG_QUESTION[:1], prompt_cache_options=options)

    assert response.output == []
    assert response.usage.input_tokens_details.cache_write_tokens_details.ttl_12h_tokens > 1024


@pytest.mark.parametrize(
    ("choice", "name"),
    [
        ({"type": "function", "name": "find_order"}, "find_order"),
        ({"type": "allowed_tools", "mode": "required", "tools": TOOLS[:1]}, "find_order"),
        ("required", "finish"),
    ],
)
def test_responses_calls_a_forced_tool(gpt, choice, name):
    [call] = gpt.responses.create(**ASK_RESPONSES, tools=TOOLS, tool_choice=choice).output

    assert (call.name, list(json.loads(call.arguments))) == (name, SCHEMAS[name]["required"])


def test_counting_input_tokens_agrees_with_usage(gpt):
    count = gpt.responses.input_tokens.count(model=GPT, input=LONG_QUESTION)

    assert count.input_tokens == gpt.responses.create(model=GPT, input=LONG_QUESTION).usage.input_tokens


def test_azure_and_compatible_hosts_are_answered(http):
    azure = openai.AzureOpenAI(
        azure_endpoint="https://shop.openai.azure.com", api_version="2025-04-01-preview", api_key="k", http_client=http
    )
    gateway = openai.OpenAI(base_url="https://gateway.example/llm", api_key="k", http_client=http)

    for client in azure, gateway:
        assert client.chat.completions.create(**ASK_CHAT).choices[0].message.content == FIXED_REPLY
        assert client.responses.create(**ASK_RESPONSES).output_text == FIXED_REPLY
