"""Mocks under any name: which calls are requests, and what is read from their arguments."""

import asyncio
import enum
import json
import linecache
from collections import deque, namedtuple
from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import AsyncMock, MagicMock, Mock, create_autospec, patch

import pydantic
import pytest

from tests.capture.support import CHAT, MESSAGES, QUESTION, Forecast, capturing

SYSTEM = "You are a weather assistant."
HISTORY = [{"role": "system", "content": SYSTEM}, *QUESTION]
ASKED = QUESTION[0]["content"]
MARKED = [{"type": "text", "text": SYSTEM, "cache_control": {"type": "ephemeral"}}]
SCHEMA = {"type": "object", "properties": {"city": {}}}
TOOL = {"type": "function", "function": {"name": "weather", "description": "Look it up.", "parameters": SCHEMA}}
Turn = namedtuple("Turn", "role content")
Role = enum.Enum("Role", "SYSTEM USER")


class Message(pydantic.BaseModel):
    role: Role
    content: str


@dataclass(slots=True)
class SystemMessage:
    content: str


@dataclass(slots=True)
class Request:
    system_prompt: str
    messages: list


class Guarded:
    role = "user"

    @property
    def content(self):
        raise RuntimeError("a secret")


def weather(city):
    """Look it up."""


def complete(system_prompt, question): ...


class Gateway:
    def ask(self, instructions, prompt): ...


def texts(exchange):
    contents = [(message["role"], message["content"]) for message in exchange.body["messages"]]
    return [(role, text if isinstance(text, str) else text[0]["text"]) for role, text in contents]


CALLS = {
    "keywords": lambda mock: mock(model="test-model", messages=HISTORY),
    "position": lambda mock: mock(HISTORY),
    "system by position": lambda mock: mock(SYSTEM, QUESTION, round=1),
    "system by name": lambda mock: mock(history=QUESTION, systemPrompt=SYSTEM),
    "only strings": lambda mock: mock(system_prompt=SYSTEM, user_prompt=ASKED),
    "tuples": lambda mock: mock([("system", SYSTEM), ("human", ASKED)]),
    "named tuples": lambda mock: mock((Turn("system", SYSTEM), Turn("user", ASKED))),
    "models": lambda mock: mock([Message(role=Role.SYSTEM, content=SYSTEM), Message(role=Role.USER, content=ASKED)]),
    "roles by class": lambda mock: mock([SystemMessage(SYSTEM), SimpleNamespace(type="human", content=ASKED)]),
    "deque": lambda mock: mock(messages=deque(HISTORY)),
    "extra keys": lambda mock: mock([{**message, "extra": {"at": object()}} for message in HISTORY]),
    "request object": lambda mock: mock(Request(SYSTEM, QUESTION)),
    "posted body": lambda mock: mock("https://llm.invalid", json={"messages": HISTORY}, headers={"a": "b"}),
    "JSON text": lambda mock: mock(modelId="claude", body=json.dumps({"system": SYSTEM, "messages": QUESTION})),
    "Responses": lambda mock: mock(instructions=SYSTEM, input=QUESTION),
    "Converse": lambda mock: mock(system=[{"text": SYSTEM}], messages=[{"role": "user", "content": [{"text": ASKED}]}]),
    "Gemini": lambda mock: mock(
        contents=[{"role": "user", "parts": [{"text": ASKED}]}], config=SimpleNamespace(system_instruction=SYSTEM)
    ),
    "Gemini with a string": lambda mock: mock(model="gemini", contents=ASKED, config={"system_instruction": SYSTEM}),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_request_is_known_by_its_shape(call, exchanges):
    call(Mock(name="frobnicate"))
    asyncio.run(call(AsyncMock(name="frobnicate")))
    assert list(map(texts, exchanges)) == [[("system", SYSTEM), ("user", ASKED)]] * 2
    assert {(exchange.approximate, exchange.is_inferred, exchange.caller[0]) for exchange in exchanges} == {
        (True, True, __file__)
    }


@pytest.mark.parametrize("options", [{}, {"autospec": True}])
def test_what_a_mock_replaces_names_its_positional_arguments(options, exchanges):
    with patch(f"{__name__}.complete", **options), patch.object(Gateway, "ask", **options):
        complete(SYSTEM, ASKED)
        Gateway().ask(SYSTEM, ASKED)
    create_autospec(Gateway, instance=True).ask(SYSTEM, ASKED)
    assert list(map(texts, exchanges)) == [[("system", SYSTEM), ("user", ASKED)]] * 3


@pytest.mark.parametrize(
    "tools",
    [
        [TOOL],
        [weather],
        {"weather": weather},
        [SimpleNamespace(name="weather", description="Look it up.", inputs=SCHEMA)],
    ],
    ids=["dicts", "functions", "by name", "objects"],
)
def test_tools_are_read(tools, exchanges):
    Mock()(QUESTION, tool_specs=tools, response_model=Forecast)
    assert exchanges[0].body["tools"] == [TOOL]
    assert "summary" in json.dumps(exchanges[0].body["response_format"])


def test_tools_that_were_bound_to_a_mock_are_read(exchanges):
    chained, returning_itself = MagicMock(), MagicMock()
    returning_itself.bind_tools.return_value = returning_itself
    for llm in (chained, returning_itself):
        llm.bind_tools([TOOL]).invoke(HISTORY)
    assert [exchange.body["tools"] for exchange in exchanges] == [[TOOL], [TOOL]]


def test_a_model_and_markers_make_a_request_exact(exchanges):
    Mock(name="call_claude")(**MESSAGES | {"system": MARKED}, api_key="dummy")
    Mock(name="call_claude")(**MESSAGES)
    Mock(name="call_claude")(system=MARKED, messages=QUESTION)
    assert [(exchange.approximate, exchange.is_inferred) for exchange in exchanges] == [
        (False, True),
        (True, True),
        (True, True),
    ]
    assert exchanges[0].body == MESSAGES | {"system": MARKED}


def test_ordinary_mocks_are_no_requests():
    failures, app = [], MagicMock()
    with capturing(failed=failures.append) as exchanges:
        app.mailer.send(messages=[{"to": "ann@example.com", "content": "Hello"}], model="newsletter")
        app.mailer.send(messages=(line for line in "ab"))
        app.queue.send(messages=HISTORY)
        app.broker.publish(messages=["one", "two"])
        app.team.invite([{"role": "user", "name": "Ann"}])
        app.sessions.save_history("id", HISTORY)
        app.count_tokens(model="gpt-5", messages=HISTORY)
        app.on_llm_start(HISTORY)
        app.deliver(messages=QUESTION)
        app.ship(instructions="Leave it at the door.", message="Thank you")
        app.Agent(model="gpt-5", instructions=SYSTEM, tools=[weather])
    assert (exchanges, failures) == ([], [])


def test_what_cannot_be_read_is_left_alone_and_reported():
    failures, history, tools = [], iter(HISTORY), iter([TOOL])
    with capturing(failed=failures.append) as exchanges:
        assert Mock(name="ask", return_value="reply")(model="gpt-5", messages=history) == "reply"
        Mock(name="ask")(HISTORY, tools=tools)
        Mock(name="ask")([HISTORY[0], Guarded()])
        assert exchanges == []
        MagicMock().chat.completions.create(model="gpt-5", messages=history)
    assert [failure.partition(": ")[2] for failure in failures] == [
        "`messages` is a list_iterator, which reading would use up",
        "`tools` is a list_iterator, which reading would use up",
        "reading it raised RuntimeError",
        "`messages` holds a list_iterator, which cannot be copied",
    ]
    assert (list(history), list(tools)) == (HISTORY, [TOOL])


def test_a_call_seen_at_two_levels_counts_once_as_the_sdk_call(exchanges):
    sdk = MagicMock().chat.completions.create
    Mock(name="ask", side_effect=lambda history: sdk(model="gpt-5", messages=history))(HISTORY)
    sdk.side_effect = lambda model, messages: Mock(name="ask")(HISTORY)
    sdk(**CHAT)
    assert [(exchange.is_inferred, exchange.body["messages"]) for exchange in exchanges] == [
        (False, HISTORY),
        (False, QUESTION),
    ]


def test_the_route_of_a_nameless_mock_is_found_without_its_source(exchanges, monkeypatch):
    monkeypatch.setattr(linecache, "getline", pytest.fail)
    client = SimpleNamespace(messages=SimpleNamespace(create=Mock()))
    client.messages.create(model="claude" if client else "other", max_tokens=1, messages=list(QUESTION))
    client.messages.create(**MESSAGES)
    assert [exchange.url for exchange in exchanges] == ["/v1/messages"] * 2
