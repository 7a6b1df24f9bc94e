"""The application in the benchmark's suites: three turns over a mock transport, and no other work."""

import json
from pathlib import Path
from unittest.mock import Mock

import httpx2

PROMPT = Path("prompt.md").read_text()
MARK = {"cache_control": {"type": "ephemeral"}}
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}
TOOLS = [{"name": f"tool_{number}", "description": "Finds an order."} for number in range(5)]
ANSWER = "It is on its way to you."
REPLIES = {
    "messages": {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-4-6",
        "content": [{"type": "text", "text": ANSWER}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 2500, "output_tokens": 8},
    },
    "completions": {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "gpt-5.4",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 2500, "completion_tokens": 8, "total_tokens": 2508},
    },
}
sent = []


def _http(route):
    def answer(request):
        sent.append(request.content)
        return httpx2.Response(200, json=REPLIES[route])

    return httpx2.Client(transport=httpx2.MockTransport(answer))


def _anthropic():
    from anthropic import Anthropic

    client = Anthropic(api_key="dummy", http_client=_http("messages"))
    tools = [{**tool, "input_schema": SCHEMA} for tool in TOOLS]
    system = [{"type": "text", "text": PROMPT, **MARK}]

    def ask(history, question):
        messages = [*history, {"role": "user", "content": [{"type": "text", "text": question, **MARK}]}]
        request = {"model": "claude-sonnet-4-6", "max_tokens": 64, "tools": tools, "system": system}
        return client.messages.create(**request, messages=messages).content[0].text

    return ask


def _openai():
    from openai import OpenAI

    client = OpenAI(api_key="dummy", http_client=_http("completions"))
    tools = [{"type": "function", "function": {**tool, "parameters": SCHEMA}} for tool in TOOLS]

    def ask(history, question):
        messages = [{"role": "system", "content": PROMPT}, *history, {"role": "user", "content": question}]
        completion = client.chat.completions.create(model="gpt-5.4", tools=tools, messages=messages)
        return completion.choices[0].message.content

    return ask


CLIENTS = {"anthropic": _anthropic, "openai": _openai}


def converse(ask, case):
    sent.clear()
    history = []
    for turn in range(3):
        question = f"Where is parcel {turn} of order {case}?"
        answer = ask(history, question)
        history += [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    return history


def bodies(ask, case):
    converse(ask, case)
    return [json.loads(body) for body in sent]


def notify(case, calls):
    services = Mock()
    for number in range(calls // 4):
        services.log.info("Order %s, step %s", case, number)
        services.store.save({"order": case, "step": number})
        services.mailer.send(to="shop@example.com", messages=["Your parcel is on its way."])
        services.clock.now()
