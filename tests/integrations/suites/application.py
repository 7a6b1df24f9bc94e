"""What the suites share: the prompt, the tool, and tool loops over any client."""

import json
import os
import sys
from pathlib import Path

PROVIDER = os.environ["PROVIDER_URL"]
KEY = "dummy-key"
CLAUDE, GPT, GEMINI = "claude-sonnet-4-6", "gpt-5", "gemini-2.5-flash"
BEDROCK_CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
STATIC = Path(__file__).with_name("prompt.txt").read_text()
MARKED_STATIC = [{"type": "text", "text": STATIC, "cache_control": {"type": "ephemeral"}}]
QUESTION = "What is the weather in Oslo?"
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
DESCRIPTION = Path(__file__).with_name("tool.txt").read_text()
FUNCTION = {"name": "weather", "description": DESCRIPTION, "parameters": SCHEMA}


def stay_on_loopback(event, arguments):
    """Stops a framework that would fetch a price list or send telemetry."""
    if event in ("socket.getaddrinfo", "socket.connect"):
        host = arguments[0] if event == "socket.getaddrinfo" else arguments[1][0]
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise RuntimeError(f"a framework tried to reach {host}")


sys.addaudithook(stay_on_loopback)


def weather(city: str) -> str:
    return f"Sunny and 21 degrees in {city}"


weather.__doc__ = DESCRIPTION


def messages_loop(create):
    tools = [{"name": "weather", "description": DESCRIPTION, "input_schema": SCHEMA}]
    history = [{"role": "user", "content": QUESTION}]
    options = {"model": CLAUDE, "max_tokens": 64, "system": MARKED_STATIC, "tools": tools}
    reply = create(**options, messages=history)
    call = reply.content[0]
    result = {"type": "tool_result", "tool_use_id": call.id, "content": weather(**call.input)}
    history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
    return create(**options, messages=history).content[0].text


def chat_loop(create, model=GPT, system=STATIC):
    history = [{"role": "system", "content": system}, {"role": "user", "content": QUESTION}]
    options = {"model": model, "tools": [{"type": "function", "function": FUNCTION}]}
    reply = create(**options, messages=history).choices[0].message
    call = reply.tool_calls[0]
    result = weather(**json.loads(call.function.arguments))
    history += [reply, {"role": "tool", "tool_call_id": call.id, "content": result}]
    return create(**options, messages=history).choices[0].message.content


def responses_loop(create, model=GPT):
    history = [{"role": "user", "content": QUESTION}]
    options = {"model": model, "instructions": STATIC, "tools": [{"type": "function", **FUNCTION}]}
    [call] = create(**options, input=history).output
    result = weather(**json.loads(call.arguments))
    history += [call, {"type": "function_call_output", "call_id": call.call_id, "output": result}]
    return create(**options, input=history).output[0].content[0].text
