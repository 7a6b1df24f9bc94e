"""One tool loop in every wire format."""

import json

import pytest

from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._core.usage import Usage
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

POINT = {"cachePoint": {"type": "default"}}


def messages(outcomes, extra=None):
    history = [user("Where is it?", *([extra] if extra else []))]
    for number, outcome in enumerate(outcomes):
        history += [assistant(call(number, n=number)), user(result(number, outcome))]
    return Exchange("https://api.anthropic.com/v1/messages", claude(rolling(history), tools=[tool("find")]))


def chat_completions(outcomes, extra=None, model="gpt-5.4", mark=None):
    history = [{"role": "system", "content": POLICY}, user("Where is it?", *([extra] if extra else []))]
    for number, outcome in enumerate(outcomes):
        function = {"name": "find", "arguments": json.dumps({"n": number})}
        history.append(
            {
                "role": "assistant",
                "content": "",
                "reasoning_content": "Hm.",
                "tool_calls": [{"id": f"c{number}", "function": function}],
            }
        )
        history.append({"role": "tool", "tool_call_id": f"c{number}", "content": outcome})
    history[-1] |= mark or {}
    body = {"model": model, "messages": history, "tools": [{"type": "function", "function": tool("find")}]}
    return Exchange("https://gateway.test/v1/chat/completions", body)


def gateway(outcomes, extra=None):
    return chat_completions(outcomes, extra, "house-model", MARK)


def responses(outcomes, extra=None):
    history = [user("Where is it?", *([extra] if extra else []))]
    for number, outcome in enumerate(outcomes):
        history.append({"type": "reasoning", "id": f"rs{number}", "summary": [{"text": "Hm."}]})
        history.append({"type": "function_call", "call_id": f"c{number}", "name": "find", "arguments": f"[{number}]"})
        history.append({"type": "function_call_output", "call_id": f"c{number}", "output": outcome})
    return Exchange(
        "https://api.openai.com/v1/responses", {"model": "gpt-6.1-sol", "instructions": POLICY, "input": history}
    )


def converse(outcomes, extra=None):
    history = [{"role": "user", "content": [{"text": "Where is it?"}, *([extra] if extra else [])]}]
    for number, outcome in enumerate(outcomes):
        thought = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "a"}}}
        history.append(
            {
                "role": "assistant",
                "content": [thought, {"toolUse": {"toolUseId": number, "name": "find", "input": {"n": number}}}],
            }
        )
        history.append(
            {"role": "user", "content": [{"toolResult": {"toolUseId": number, "content": [{"text": outcome}]}}]}
        )
    history[-1]["content"].append(POINT)
    body = {
        "system": [{"text": POLICY}, POINT],
        "messages": history,
        "toolConfig": {"tools": [{"toolSpec": tool("find")}, POINT]},
    }
    return Exchange("https://bedrock.test/model/us.anthropic.claude-sonnet-4-6/converse", body)


def gemini(outcomes, extra=None):
    history = [{"role": "user", "parts": [{"text": "Where is it?"}, *([extra] if extra else [])]}]
    for number, outcome in enumerate(outcomes):
        history.append(
            {
                "role": "model",
                "parts": [{"thought": True, "text": "Hm."}, {"functionCall": {"name": "find", "args": {"n": number}}}],
            }
        )
        history.append(
            {"role": "user", "parts": [{"function_response": {"name": "find", "response": {"is": outcome}}}]}
        )
    tools = [{"functionDeclarations": [tool("find")], "googleSearch": {}}]
    body = {"system_instruction": {"parts": [{"text": POLICY * 2}]}, "contents": history, "tools": tools}
    return Exchange("https://gemini.test/v1beta/models/gemini-2.5-flash:generateContent", body)


def nova(outcomes, extra=None):
    """Its own body, where a cache point may sit in the block that it follows."""
    history = converse(outcomes, extra).body["messages"]
    last = history[-1]["content"]
    last[-2:] = [last[-2] | POINT]
    body = {"schemaVersion": "messages-v1", "system": [{"text": POLICY, **POINT}], "messages": history}
    return Exchange("https://bedrock.test/model/us.amazon.nova-pro-v1%3A0/invoke", body)


def interactions(outcomes, extra=None):
    history = [{"type": "user_input", "content": [text("Where is it?"), *([extra] if extra else [])]}]
    for number, outcome in enumerate(outcomes):
        history.append({"type": "thought", "summary": [text("Hm.")], "signature": "a"})
        history.append({"type": "function_call", "id": f"c{number}", "name": "find", "arguments": {"n": number}})
        returned = [text(outcome)] if number else outcome
        history.append({"type": "function_result", "call_id": f"c{number}", "result": returned})
    body = {"model": "gemini-2.5-flash", "system_instruction": POLICY * 2, "tools": [tool("find")], "input": history}
    return Exchange("https://gemini.test/v1beta/interactions", body)


LOOPS = [messages, chat_completions, gateway, responses, converse, nova, gemini, interactions]
every_format = pytest.mark.parametrize("loop", LOOPS)


@every_format
def test_an_appended_turn_reads_and_a_pruned_result_breaks(loop):
    first = loop(["Packed", "Shipped"])
    assert found(first, loop(["Packed", "Shipped", "Late"])) == []
    assert [usage.read > 0 for usage in predicted(first, loop(["Packed", "Shipped", "Late"]))] == [False, True]
    assert found(first, loop(["[pruned]", "Shipped", "Late"])) == [("messages-changed", "error", 2)]


@every_format
def test_a_body_without_its_url_is_recognised(loop):
    sent = loop(["Packed"])
    [with_url], [bare] = (review([each]).requests for each in (sent, sent.body))
    assert bare.prompt.wire_format == with_url.prompt.wire_format


@every_format
@pytest.mark.parametrize("kind", ["hologram", "image", "input_image", "document", "inlineData"])
def test_an_unknown_block_or_a_medium_is_content(loop, kind):
    def block(value):
        return {"type": kind, "data": value} if loop not in (converse, nova, gemini) else {kind: {"data": value}}

    assert found(loop(["Packed"], block(1)), loop(["Packed", "Late"], block(1))) == []
    assert ("messages-changed", "error", 2) in found(loop(["Packed"], block(1)), loop(["Packed", "Late"], block(2)))


@pytest.mark.parametrize(
    ("loop", "documents"),
    [
        (
            messages,
            [
                {
                    "content": [text("Soon.")],
                    "usage": {"input_tokens": 1, "cache_read_input_tokens": 7, "cache_creation_input_tokens": 2},
                }
            ],
        ),
        (
            chat_completions,
            [
                {"choices": [{"delta": {"content": "So"}}]},
                {
                    "choices": [{"delta": {"content": "on."}}],
                    "usage": {
                        "prompt_tokens": 10,
                        "prompt_tokens_details": {"cached_tokens": 7, "cache_write_tokens": 2},
                    },
                },
            ],
        ),
        (
            responses,
            [
                {
                    "output": [{"type": "message", "content": [text("Soon.")]}],
                    "usage": {
                        "input_tokens": 10,
                        "input_tokens_details": {"cached_tokens": 7, "cache_write_tokens": 2},
                    },
                }
            ],
        ),
        (
            converse,
            [
                {"contentBlockIndex": 0, "delta": {"text": "Soon."}},
                {"usage": {"inputTokens": 1, "cacheReadInputTokens": 7, "cacheWriteInputTokens": 2}},
            ],
        ),
        (
            gemini,
            [
                {
                    "candidates": [{"content": {"parts": [{"thought": True, "text": "Hm."}, {"text": "Soon."}]}}],
                    "usageMetadata": {"promptTokenCount": 10, "cachedContentTokenCount": 7},
                }
            ],
        ),
        (
            messages,
            [
                {"message": {"usage": {"input_tokens": 1, "cache_read_input_tokens": 3}}},
                {"index": 0, "delta": {"text": "Soon."}},
                {"usage": {"input_tokens": None, "cache_read_input_tokens": 7, "cache_creation_input_tokens": 2}},
            ],
        ),
        (
            nova,
            [
                {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": "Soon."}}},
                {
                    "metadata": {
                        "usage": {"inputTokens": 1, "cacheReadInputTokenCount": 7, "cacheWriteInputTokenCount": 2}
                    }
                },
            ],
        ),
        (
            interactions,
            [
                {
                    "steps": [{"type": "thought"}, {"type": "model_output", "content": [text("Soon.")]}],
                    "usage": {"total_input_tokens": 10, "total_cached_tokens": 7},
                }
            ],
        ),
        (
            interactions,
            [
                {"index": 0, "delta": text("So")},
                {"index": 0, "delta": text("on.")},
                {"interaction": {"usage": {"total_input_tokens": 10, "total_cached_tokens": 7}}},
            ],
        ),
    ],
)
def test_the_reply_and_its_usage(loop, documents):
    sent = loop([])
    sent.response = lambda: documents
    [step] = review([sent]).requests
    assert step.reply.texts() == ["Soon."]
    assert step.reply.usage == (Usage(7, 0, 3) if loop in (gemini, interactions) else Usage(7, 2, 1))


def test_each_entry_of_a_batch_is_a_request():
    batch = {"requests": [{"custom_id": question, "params": claude([user(question)])} for question in "AB"]}
    assert [usage.read > 0 for usage in predicted(batch)] == [False, True]


def test_the_attribution_block_that_the_api_strips_does_not_count():
    def request(turns):
        return claude(rolling(chat(turns)), [text(f"x-anthropic-billing-header: cch={turns}"), text(POLICY, True)])

    assert found(request(1), request(2)) == []


@pytest.mark.parametrize(
    "sent",
    [
        Exchange("", {"model": "text-embedding-3-small", "input": "Hi"}),
        Exchange("https://mail.test/v3/messages", b"to=a&subject=b"),
        Exchange("https://chat.test/rooms/1/messages", {"text": "Hi"}),
        Exchange("https://survey.test/responses", {"answers": []}),
        Exchange("https://api.anthropic.com/v1/messages/count_tokens", claude(chat(1))),
        Exchange("https://vertex.test/v1/publishers/anthropic/models/count-tokens:rawPredict", claude(chat(1))),
        Exchange("https://bedrock.test/model/amazon.titan-embed-text-v2/invoke", {"inputText": "Hi"}),
        Exchange("https://bedrock.test/model/amazon.nova-canvas-v1/invoke", {"taskType": "TEXT_IMAGE"}),
        Exchange("https://crm.test/v1/interactions", {"customer": 7}),
    ],
)
def test_other_traffic_is_no_request(sent):
    reviewed = review([sent])
    assert (reviewed.requests, reviewed.findings) == ([], [])


@pytest.mark.parametrize(
    ("url", "events"),
    [
        (
            "/v1/chat/completions",
            [
                {"choices": [{"index": 0, "delta": {"tool_calls": [{"index": 0, "function": function}]}}]}
                for function in ({"name": "find", "arguments": '{"n"'}, {"arguments": ": 0}"})
            ],
        ),
        (
            "/v1/responses",
            [{"type": "response.output_item.done", "item": {"name": "find", "arguments": '{"n": 0}'}}],
        ),
        (
            "/v1beta/interactions",
            [
                {"index": 0, "step": {"type": "function_call", "name": "find"}},
                {"index": 0, "delta": {"type": "arguments_delta", "arguments": '{"n": 0}'}},
            ],
        ),
    ],
)
def test_a_streamed_tool_call_is_recognised_when_it_is_sent_back(url, events):
    body = {"model": "gpt-5.4", "messages": [user("Hi")], "input": "Hi"}
    [asked] = review([Exchange(url, body, response=lambda: events)]).requests
    [sent_back] = review([messages(["Shipped"])]).requests

    assert asked.reply.fingerprints() == (sent_back.prompt.blocks[-2].fingerprint,)


def test_the_headers_of_a_tool_that_is_added_later_stay_out_of_the_prompt():
    server = {"type": "mcp", "server_label": "shop", "headers": {"X-Key": "hunter2"}}
    items = [{"type": "additional_tools", "tools": [server]}, {"type": "shell_call_output", "output": "ok"}]
    [step] = review([{"model": "gpt-5.6", "input": items}]).requests

    added, output = step.prompt.blocks
    assert "shop" in added.text
    assert "hunter2" not in added.text
    assert output.kind == "result"
