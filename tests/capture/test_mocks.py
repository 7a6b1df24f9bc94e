"""Which mock calls are recorded, and that the mocks behave as they would without us."""

import asyncio
import gc
import inspect
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import AsyncMock, MagicMock, Mock, call, create_autospec, patch

import anthropic
import pytest
from anthropic.resources.messages import Messages

from tests.capture.provider import REPLY
from tests.capture.support import (
    CHAT,
    MESSAGES,
    QUESTION,
    RESPONSES,
    bodies,
    capturing,
    response_text,
    run_with,
    weather,
)

EMBEDDING = {"model": "text-embedding-3-small", "input": "Oslo"}
COUNT = {"model": "claude-sonnet-4-6", "messages": QUESTION}


def urls(exchanges):
    return [exchange.url for exchange in exchanges]


def test_a_mocked_client_gives_the_route_by_name(exchanges):
    client = MagicMock()
    client.messages.create(**MESSAGES)
    client().beta.messages.stream(**MESSAGES)
    client.chat.completions.with_raw_response.parse(**CHAT)
    client.responses.create(**RESPONSES)
    client.converse(modelId="us.anthropic.claude:0", messages=QUESTION)
    assert urls(exchanges) == [
        "/v1/messages",
        "/v1/messages",
        "/v1/chat/completions",
        "/v1/responses",
        "/model/us.anthropic.claude%3A0/converse",
    ]
    assert bodies(exchanges)[:4] == [MESSAGES, MESSAGES, CHAT, RESPONSES]
    assert exchanges[0].caller[0] == __file__


def test_a_mock_of_litellm_takes_the_chat_format(exchanges):
    Mock(name="completion")(**CHAT, api_key="dummy")
    assert (urls(exchanges), bodies(exchanges)) == (["/v1/chat/completions"], [CHAT])


@pytest.mark.parametrize(
    "options",
    [{}, {"autospec": True}, {"new": Mock()}, {"new": Mock(name="llm")}],
    ids=["named by patch", "autospec", "nameless", "named freely"],
)
def test_a_patched_method_gives_the_route_by_its_call(options, exchanges, claude):
    with patch.object(Messages, "create", **options):
        claude.messages.create(**MESSAGES)
    assert (urls(exchanges), bodies(exchanges)) == (["/v1/messages"], [MESSAGES])


def test_a_mock_that_nothing_names_has_no_route(exchanges):
    create = Mock()
    create(**RESPONSES)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(create, **MESSAGES)
    assert (urls(exchanges), bodies(exchanges)) == (["", ""], [RESPONSES, MESSAGES])


def test_other_mocks_are_not_recorded(exchanges, claude, gpt):
    client, nameless = MagicMock(), Mock()
    client.messages.count_tokens(**COUNT)
    client.embeddings.create(**EMBEDDING)
    client.responses.input_tokens.count(**RESPONSES)
    client.messages.create(to="+4700000000", body="Hello")
    client.count_tokens(modelId="claude", input={})
    client.audit.log(**CHAT)
    client.create_transcript(**CHAT)
    client.database.transcripts.create(**CHAT)
    nameless(**EMBEDDING)
    listener = SimpleNamespace(on_request=Mock())
    listener.on_request(**CHAT)
    with patch.object(gpt.embeddings, "create"), patch.object(gpt.responses.input_tokens, "count", Mock()):
        gpt.embeddings.create(model="bge-small", input="Oslo")
        gpt.responses.input_tokens.count(**RESPONSES)
    assert exchanges == []


def test_arguments_are_copied_at_the_call(exchanges):
    async def scenario():
        pending = AsyncMock().chat.completions.create(model="gpt-5", messages=history)
        history[0]["content"] = "Changed"
        await pending

    history = [{"role": "user", "content": "Hello"}]
    MagicMock().chat.completions.create(model="gpt-5", messages=history)
    asyncio.run(scenario())
    assert [body["messages"][0]["content"] for body in bodies(exchanges)] == ["Hello", "Hello"]


def test_a_mock_behaves_as_before(exchanges):
    client = MagicMock()
    reply = MagicMock()
    client.messages.create.side_effect = [reply, TimeoutError]
    assert client.messages.create(**MESSAGES, metadata=reply) is reply
    with pytest.raises(TimeoutError):
        client.messages.create(**MESSAGES)
    with pytest.raises(StopIteration):
        client.messages.create(**MESSAGES)
    assert [exchange.response() for exchange in exchanges] == [[], [], []]
    assert client.mock_calls[1:] == [call.messages.create(**MESSAGES)] * 2
    assert client.messages.create.call_args.kwargs["messages"] is QUESTION
    assert (reply.mock_calls, dir(reply)) == ([], dir(MagicMock()))


def test_an_async_mock_behaves_as_before(exchanges):
    create = AsyncMock(side_effect=["reply", TimeoutError])
    pending = create(**MESSAGES)
    assert inspect.iscoroutine(pending)
    create.assert_not_awaited()
    assert asyncio.run(pending) == "reply"
    create.assert_awaited_once_with(**MESSAGES)
    with pytest.raises(TimeoutError):
        asyncio.run(create(**MESSAGES))
    assert len(exchanges) == 2


def test_a_call_that_is_never_awaited_is_no_request_and_warns_once(exchanges):
    create = AsyncMock()
    create(**MESSAGES).close()
    with pytest.warns(RuntimeWarning, match="AsyncMockMixin._execute_mock_call' was never awaited") as caught:
        create(**MESSAGES)
    assert (len(caught), exchanges) == (1, [])


def test_an_abandoned_call_does_not_land_in_a_later_test(exchanges):
    async def hang(**arguments):
        await asyncio.sleep(0)

    pending = AsyncMock(side_effect=hang)(**MESSAGES)
    asyncio.run(asyncio.to_thread(pending.send, None))
    del pending
    gc.collect(0)
    assert exchanges == []


def test_a_call_that_autospec_refuses_is_no_request(exchanges):
    resource = create_autospec(Messages, instance=True)
    with pytest.raises(TypeError):
        resource.create(**MESSAGES, unknown=1)
    resource.create(**MESSAGES)
    assert bodies(exchanges) == [MESSAGES]


def test_arguments_that_cannot_be_copied_are_recorded_as_unreadable(exchanges):
    endless = []
    endless.append(endless)
    assert Mock(return_value="reply")(model="gpt-5", messages=endless) == "reply"
    assert bodies(exchanges) == [b""]


def test_a_fault_in_recording_does_not_reach_the_application():
    failures = []
    with capturing(record=lambda exchange: 1 / 0, failed=failures.append):
        assert Mock(return_value="reply")(**MESSAGES) == "reply"
    assert failures == ["a call of the mock `mock` was not recorded: reading it raised ZeroDivisionError"]


def test_a_spy_on_the_real_sdk_counts_once(exchanges, server, claude):
    spy = MagicMock(wraps=claude)
    spy.messages.create(**MESSAGES)
    Mock(side_effect=lambda **arguments: spy.messages.create(**arguments))(**MESSAGES)
    with spy.messages.stream(**MESSAGES) as stream:
        stream.until_done()
    spy.beta.messages.tool_runner(**MESSAGES, tools=[weather]).until_done()
    assert len(exchanges) == 5
    assert bodies(exchanges) == server.bodies


@pytest.mark.parametrize("kind", [MagicMock, AsyncMock])
def test_a_spy_on_the_async_sdk_counts_once(kind, exchanges, server, async_http, async_claude):
    async def forward(**arguments):
        return await async_claude.messages.create(**arguments)

    async def scenario():
        await asyncio.gather(kind(side_effect=forward)(**MESSAGES), kind(wraps=forward)(**MESSAGES))
        await MagicMock(wraps=async_claude).messages.create(**MESSAGES)

    run_with(async_http, scenario)
    assert len(exchanges) == 3
    assert bodies(exchanges) == server.bodies


def test_a_mock_that_calls_another_counts_once(exchanges):
    Mock(side_effect=MagicMock().messages.create)(**MESSAGES)
    assert urls(exchanges) == ["/v1/messages"]


def chat_reply():
    reply = MagicMock()
    reply.choices[0].message.content = REPLY
    return reply


TEXT = {"content": [{"type": "text", "text": REPLY}]}
REPLIES = {
    "dict": (TEXT, TEXT),
    "sdk object": (anthropic.types.Message.construct(**TEXT), TEXT),
    "namespace": (SimpleNamespace(content=[SimpleNamespace(text=REPLY)]), TEXT),
    "mock": (MagicMock(content=[MagicMock(text=REPLY)]), TEXT),
    "indexed mock": (chat_reply(), {"choices": [{"message": {"content": REPLY}}]}),
    "events": ([{"type": "message_stop"}], {"type": "message_stop"}),
}


@pytest.mark.parametrize(("reply", "document"), REPLIES.values(), ids=REPLIES)
def test_a_reply_is_read_in_the_wire_shape(reply, document, exchanges):
    Mock(return_value=reply)(**MESSAGES)
    asyncio.run(AsyncMock(return_value=reply)(**MESSAGES))
    for exchange in exchanges:
        [reply] = exchange.response()
        assert {key: reply[key] for key in document} == document
    assert len(exchanges) == 2


def test_a_reply_with_only_output_text(exchanges):
    Mock(return_value=Mock(output_text=REPLY))(**RESPONSES)
    assert exchanges[0].response()[0]["output"][0]["content"] == [{"type": "output_text", "text": REPLY}]


def test_a_streamed_or_endless_reply_is_left_alone(exchanges):
    endless = MagicMock()
    endless.content = [endless]
    Mock(return_value=endless)(**MESSAGES)
    events = Mock(return_value=iter([TEXT]))(**MESSAGES)
    assert [response_text(exchange) for exchange in exchanges] == ["[]", "[]"]
    assert list(events) == [TEXT]
