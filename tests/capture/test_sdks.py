"""The real SDKs against a loopback server: what is recorded is what the server received."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import anthropic
import httpx
import httpx2
import openai
import pytest
import vcr

from tests.capture.provider import REPLY
from tests.capture.support import (
    CHAT,
    KEY,
    MESSAGES,
    RESPONSES,
    Forecast,
    bodies,
    response_text,
    run_with,
    weather,
)


def drain(manager):
    with manager as stream:
        return list(stream)


def read(manager):
    with manager as response:
        return response.read()


CALLS = {
    "messages": lambda claude, gpt: claude.messages.create(**MESSAGES),
    "messages events": lambda claude, gpt: list(claude.messages.create(**MESSAGES, stream=True)),
    "messages stream": lambda claude, gpt: drain(claude.messages.stream(**MESSAGES)),
    "messages parse": lambda claude, gpt: claude.messages.parse(**MESSAGES, output_format=Forecast),
    "messages beta": lambda claude, gpt: claude.beta.messages.create(**MESSAGES),
    "messages raw": lambda claude, gpt: claude.messages.with_raw_response.create(**MESSAGES).parse(),
    "messages streaming response": lambda claude, gpt: read(claude.messages.with_streaming_response.create(**MESSAGES)),
    "messages generator": lambda claude, gpt: claude.messages.create(
        **{**MESSAGES, "messages": iter(CHAT["messages"])}
    ),
    "chat": lambda claude, gpt: gpt.chat.completions.create(**CHAT, extra_body={"thinking": {"type": "enabled"}}),
    "chat stream": lambda claude, gpt: drain(gpt.chat.completions.stream(**CHAT)),
    "chat parse": lambda claude, gpt: gpt.chat.completions.parse(**CHAT, response_format=Forecast),
    "responses": lambda claude, gpt: gpt.responses.create(**RESPONSES),
    "responses stream": lambda claude, gpt: drain(gpt.responses.stream(**RESPONSES)),
    "responses parse": lambda claude, gpt: gpt.responses.parse(**RESPONSES, text_format=Forecast),
}


@pytest.mark.parametrize("compress", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_call_is_recorded_once_with_its_reply(call, compress, exchanges, server, claude, gpt):
    server.compress = compress
    call(claude, gpt)
    [exchange] = exchanges
    assert [exchange.body] == server.bodies
    assert REPLY in response_text(exchange)


@pytest.mark.parametrize("compress", [False, True], ids=["plain", "gzip"])
def test_async_calls(compress, exchanges, server, async_http, async_claude, async_gpt):
    async def scenario():
        await asyncio.gather(async_claude.messages.create(**MESSAGES), async_gpt.responses.create(**RESPONSES))
        async with async_claude.messages.stream(**MESSAGES) as stream:
            assert await stream.get_final_text() == REPLY
        chunks = [chunk async for chunk in await async_gpt.chat.completions.create(**CHAT, stream=True)]
        assert chunks[0].choices[0].delta.content == REPLY

    server.compress = compress
    run_with(async_http, scenario)
    assert sorted(bodies(exchanges)) == sorted(server.bodies)
    assert [REPLY in response_text(exchange) for exchange in exchanges] == [True] * 4


def test_each_turn_of_a_tool_runner(exchanges, server, claude):
    claude.beta.messages.tool_runner(**MESSAGES, tools=[weather]).until_done()
    assert len(exchanges) == 2
    assert bodies(exchanges) == server.bodies


def test_threads_lose_no_request(exchanges, server, gpt):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: gpt.chat.completions.create(**CHAT, seed=number), range(12)))
    assert sorted(json.loads(body)["seed"] for body in bodies(exchanges)) == list(range(12))
    assert all(REPLY in response_text(exchange) for exchange in exchanges)


def test_a_batch(exchanges, server, claude):
    claude.messages.batches.create(requests=[{"custom_id": "one", "params": MESSAGES}])
    assert [(exchange.url, exchange.body) for exchange in exchanges] == [
        (f"{server.url}/v1/messages/batches", server.bodies[0])
    ]


def test_token_counts_and_embeddings_are_not_recorded(exchanges, server, claude, gpt):
    claude.messages.count_tokens(model=MESSAGES["model"], messages=MESSAGES["messages"])
    gpt.embeddings.create(model="text-embedding-3-small", input="Oslo")
    gpt.responses.input_tokens.count(**RESPONSES)
    assert len(server.bodies) == 3
    assert exchanges == []


HOSTS = {
    "/api/paas/v4/chat/completions": lambda url, http: openai.OpenAI(
        api_key=KEY, base_url=f"{url}/api/paas/v4", http_client=http
    ).chat.completions.create(**CHAT),
    "/openai/deployments/gpt-5/chat/completions": lambda url, http: openai.AzureOpenAI(
        api_key=KEY, azure_endpoint=url, api_version="2025-04-01", http_client=http
    ).chat.completions.create(**CHAT),
    "/model/claude-sonnet-4-6/invoke": lambda url, http: anthropic.AnthropicBedrock(
        api_key=KEY, aws_region="us-east-1", base_url=url, http_client=http
    ).messages.create(**MESSAGES),
    "/projects/p/locations/global/publishers/anthropic/models/claude-sonnet-4-6:rawPredict": (
        lambda url, http: anthropic.AnthropicVertex(
            access_token=KEY, project_id="p", region="global", base_url=url, http_client=http
        ).messages.create(**MESSAGES)
    ),
    "/anthropic/v1/messages": lambda url, http: anthropic.AnthropicFoundry(
        api_key=KEY, base_url=f"{url}/anthropic", http_client=http
    ).messages.create(**MESSAGES),
}


@pytest.mark.parametrize(("path", "call"), HOSTS.items(), ids=["compatible", "azure", "bedrock", "vertex", "foundry"])
def test_other_hosts(path, call, exchanges, server, http):
    call(server.url, http)
    assert [(exchange.url, exchange.body) for exchange in exchanges] == [(server.url + path, server.bodies[0])]


def test_openai_over_the_older_httpx(exchanges, server):
    with httpx.Client(verify=False, trust_env=False) as http:
        openai.OpenAI(api_key=KEY, base_url=server.url, http_client=http).chat.completions.create(**CHAT)
    assert bodies(exchanges) == server.bodies
    assert REPLY in response_text(exchanges[0])


def test_betas_are_kept_and_credentials_are_not(exchanges, server, claude):
    client = claude.with_options(base_url=server.url.replace("//", f"//user:{KEY}@"))
    client.beta.messages.create(**MESSAGES, betas=["one", "two"], extra_query={"key": KEY}, extra_headers={"x": KEY})
    [exchange] = exchanges
    assert (exchange.url, exchange.betas) == (f"{server.url}/v1/messages", "one,two")
    assert KEY not in repr(exchange)


@pytest.mark.parametrize("count_header", [True, False])
def test_retries_count_once_and_give_the_last_response(count_header, exchanges, server, claude, gpt):
    for create, arguments, omit in (
        (claude.messages.create, MESSAGES, anthropic.omit),
        (gpt.chat.completions.create, CHAT, openai.omit),
    ):
        server.failures = [500, 429]
        create(**arguments, extra_headers={} if count_header else {"x-stainless-retry-count": omit})
    assert len(server.bodies) == 6
    assert [REPLY in response_text(exchange) for exchange in exchanges] == [True, True]


def test_concurrent_retries_count_once_each(exchanges, server, async_http, async_gpt):
    server.failures = [500, 500]
    run_with(
        async_http, lambda: asyncio.gather(*(async_gpt.chat.completions.create(**CHAT, seed=seed) for seed in (1, 2)))
    )
    assert len(server.bodies) == 4
    assert [REPLY in response_text(exchange) for exchange in exchanges] == [True, True]


def test_the_same_call_twice_counts_twice_even_after_a_failure(exchanges, server, claude):
    server.failures = [500]
    with pytest.raises(anthropic.InternalServerError):
        claude.with_options(max_retries=0).messages.create(**MESSAGES)
    claude.messages.create(**MESSAGES)
    assert len(exchanges) == 2


def test_a_redirect_counts_once(exchanges, server, claude):
    server.failures = [307]
    claude.messages.create(**MESSAGES)
    assert (len(server.bodies), len(exchanges)) == (2, 1)


def test_a_test_that_mocks_send(exchanges, claude, gpt):
    def send(request, **options):
        sent.append(request.content)
        return httpx2.Response(200, json={}, request=request)

    sent = []
    with patch.object(httpx2.Client, "send", side_effect=send):
        claude.messages.create(**MESSAGES)
        gpt.chat.completions.create(**CHAT)
    assert len(sent) == 2
    assert bodies(exchanges) == sent


def test_a_client_that_rebuilds_the_request_counts_once(exchanges, server):
    class Relay(httpx2.Client):
        def send(self, request, **options):
            return super().send(self.build_request("POST", request.url, content=request.content), **options)

    with Relay(verify=False, trust_env=False) as http:
        openai.OpenAI(api_key=KEY, base_url=server.url, http_client=http).chat.completions.create(**CHAT)
    assert bodies(exchanges) == server.bodies


def test_a_cassette_replay_gives_the_request_built_today(exchanges, server, claude, tmp_path):
    for system in ("Be brief.", "Be thorough."):
        with vcr.use_cassette(tmp_path / "cassette.yaml"):
            claude.messages.create(**{**MESSAGES, "system": system})
    assert len(server.bodies) == 1
    assert [json.loads(body)["system"] for body in bodies(exchanges)] == ["Be brief.", "Be thorough."]
    assert REPLY in response_text(exchanges[1])
