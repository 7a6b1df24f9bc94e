"""A mocked call gives the body that the same real call sends."""

import dataclasses
import datetime
import enum
import json
from operator import attrgetter
from types import MappingProxyType, SimpleNamespace
from unittest.mock import MagicMock

import anthropic
import openai
import pytest
from openai.types.chat import ChatCompletionMessage

from prefix_snapshot._capture import exchange_from_arguments
from tests.capture.support import CHAT, KEY, MESSAGES, QUESTION, RESPONSES, Forecast, weather


class Role(str, enum.Enum):
    USER = "user"


class Prompt(str):
    pass


def with_block(block):
    return {**MESSAGES, "messages": ({"role": Role.USER, "content": [block]},)}


SCHEMA = {"type": "object", "properties": {"b": {"enum": (1, 2.5)}, "a": MappingProxyType({})}}
INPUT = {"day": datetime.date(2026, 1, 2), 1: None, None: True}
CALLS = {
    "omitted": ("claude.messages.create", {**MESSAGES, "tools": anthropic.omit, "thinking": anthropic.NOT_GIVEN}),
    "nested omitted": ("claude.messages.create", with_block({"type": "text", "text": "", "citations": anthropic.omit})),
    "extra body": ("claude.messages.create", {**MESSAGES, "extra_body": {"system": anthropic.omit, "speed": "fast"}}),
    "client options": ("claude.messages.create", {**MESSAGES, "timeout": 9, "extra_query": {"a": 1}}),
    "string subclass": ("claude.messages.create", {**MESSAGES, "system": Prompt("Be brief.")}),
    "schema": ("claude.messages.create", {**MESSAGES, "tools": [{"name": "t", "input_schema": SCHEMA}]}),
    "tool input": ("claude.messages.create", with_block({"type": "tool_use", "id": "1", "name": "t", "input": INPUT})),
    "sdk block": ("claude.messages.create", with_block(anthropic.types.TextBlock(type="text", text="Hello"))),
    "betas": ("claude.beta.messages.create", {**MESSAGES, "betas": ["one", "two"]}),
    "beta header": ("claude.messages.create", {**MESSAGES, "extra_headers": {"x": "1", "Anthropic-Beta": "one"}}),
    "function tool": ("claude.beta.messages.create", {**MESSAGES, "tools": [weather]}),
    "messages parse": (
        "claude.messages.parse",
        {**MESSAGES, "output_format": Forecast, "output_config": {"effort": "low"}},
    ),
    "sdk message": (
        "gpt.chat.completions.create",
        {**CHAT, "messages": [*QUESTION, ChatCompletionMessage(role="assistant", content="Hello")], "n": openai.omit},
    ),
    "chat parse": (
        "gpt.chat.completions.parse",
        {**CHAT, "response_format": Forecast, "tools": [openai.pydantic_function_tool(Forecast)]},
    ),
    "responses tool": ("gpt.responses.create", {**RESPONSES, "tools": [{"type": "function", "name": "t"}]}),
    "responses parse": (
        "gpt.responses.parse",
        {**RESPONSES, "text_format": Forecast, "tools": [openai.pydantic_function_tool(Forecast)]},
    ),
}


def in_order(body):
    """Key order counts everywhere but at the top."""
    return {key: json.dumps(value) for key, value in body.items() if key != "stream"}


@pytest.mark.parametrize(("method", "arguments"), CALLS.values(), ids=CALLS)
def test_a_mocked_call_equals_the_real_one(method, arguments, exchanges, claude, gpt):
    attrgetter(method)(SimpleNamespace(claude=claude, gpt=gpt))(**arguments)
    attrgetter(method)(MagicMock())(**arguments)
    real, mocked = exchanges
    assert in_order(mocked.body) == in_order(json.loads(real.body))
    assert mocked.betas == real.betas
    assert real.url.endswith(mocked.url)


def test_a_file_given_by_path_equals_the_real_one(exchanges, claude, tmp_path):
    (tmp_path / "map.png").write_bytes(b"\x89PNG")
    arguments = with_block({"type": "image", "source": {"type": "base64", "data": tmp_path / "map.png"}})
    claude.messages.create(**arguments)
    assert exchange_from_arguments(arguments).body == json.loads(exchanges[0].body)


def test_credentials_are_dropped():
    secrets = {"api_key": KEY, "aws_secret_access_key": KEY, "extra_headers": {"authorization": KEY}}
    exchange = exchange_from_arguments({**MESSAGES, **secrets}, f"http://{KEY}@127.0.0.1/v1/messages?key={KEY}")
    assert exchange.body == MESSAGES
    assert KEY not in repr(exchange)


def test_a_generator_is_not_used_up():
    messages = (message for message in QUESTION)
    assert exchange_from_arguments({"messages": messages}).body == {"messages": "<generator>"}
    assert list(messages) == QUESTION


def test_mocks_and_fakes_in_the_history_are_stable():
    block = dataclasses.make_dataclass("Block", ["type", "text"])("text", "Hello")
    history = [MagicMock(spec=dict), SimpleNamespace(role="assistant", content=[block, MagicMock(), object(), b"\0"])]
    assert exchange_from_arguments({"messages": history, "extra_body": MagicMock(spec=dict)}).body["messages"] == [
        {"role": "assistant", "content": "<mock>"},
        {"role": "assistant", "content": [{"type": "text", "text": "Hello"}, "<mock>", "<object>", "AA=="]},
    ]
