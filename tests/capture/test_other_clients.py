"""requests, urllib.request and aiohttp, used directly or beneath an SDK."""

import asyncio
import json
from unittest import mock
from urllib.request import Request, urlopen

import aiohttp
import anthropic
import pytest
import requests
import vcr

from tests.capture.provider import REPLY
from tests.capture.support import KEY, MESSAGES, bodies, response_text

STREAMED = MESSAGES | {"stream": True}
BETA = {"Anthropic-Beta": "context-1m"}


def with_requests(url, body):
    return requests.post(url, json=body, headers=BETA).text


def with_requests_lines(url, body):
    with requests.Session() as session:
        prepared = requests.Request("POST", url, data=json.dumps(body), headers=BETA).prepare()
        with session.send(prepared, stream=True) as response:
            response.encoding = "utf-8"
            return "".join(response.iter_lines(decode_unicode=True))


def with_urllib(url, body):
    with urlopen(Request(url, json.dumps(body).encode(), BETA)) as response:
        return response.read().decode()


def with_urllib_lines(url, body):
    with urlopen(Request(url, json.dumps(body).encode(), BETA)) as response:
        return b"".join(response).decode()


def with_aiohttp(url, body):
    async def send():
        async with aiohttp.ClientSession(headers=BETA) as session, session.post(url, json=body) as response:
            return await response.text()

    return asyncio.run(send())


def with_aiohttp_lines(url, body):
    async def send():
        origin, _, path = url.partition("/v1")
        async with aiohttp.ClientSession(origin) as session:
            response = await session.request("post", f"/v1{path}", data=json.dumps(body), headers=BETA)
            return b"".join([line async for line in response.content]).decode()

    return asyncio.run(send())


def with_aiohttp_function(url, body):
    async def send():
        async with aiohttp.request("POST", url, json=body, headers=BETA) as response:
            return await response.text()

    return asyncio.run(send())


PLAIN = [with_requests, with_urllib, with_aiohttp]
ALL = [*PLAIN, with_requests_lines, with_urllib_lines, with_aiohttp_lines, with_aiohttp_function]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.mark.parametrize("body", [MESSAGES, STREAMED], ids=["whole", "streamed"])
@pytest.mark.parametrize("send", ALL)
def test_a_request_is_recorded_once_with_its_response(exchanges, server, send, body):
    assert REPLY in send(f"{server.url}/v1/messages?key={KEY}", body)
    send(f"{server.url}/v1/embeddings", {})

    [exchange] = exchanges
    assert (exchange.url, exchange.body, exchange.betas) == (
        f"{server.url}/v1/messages",
        server.bodies[0],
        "context-1m",
    )
    assert response_text(exchange).count(REPLY) == 1
    assert exchange.caller[0] == __file__


@pytest.mark.parametrize("send", [with_requests, with_requests_lines, with_aiohttp])
def test_a_redirect_is_one_request_and_a_compressed_response_is_read(exchanges, server, send):
    server.failures, server.compress = [307], True
    send(f"{server.url}/v1/messages", STREAMED)
    assert (len(server.bodies), len(exchanges)) == (2, 1)
    assert REPLY in response_text(exchanges[0])


@pytest.mark.parametrize("send", PLAIN)
def test_under_a_cassette_todays_request_is_recorded(exchanges, server, send, tmp_path):
    edited = MESSAGES | {"system": "Be long."}
    for body in MESSAGES, edited:
        with vcr.use_cassette(str(tmp_path / "cassette.yaml")):
            assert REPLY in send(f"{server.url}/v1/messages", body)
    assert (len(server.bodies), [*map(json.loads, bodies(exchanges))]) == (1, [MESSAGES, edited])
    assert REPLY in response_text(exchanges[1])


def test_an_sdk_that_sends_through_aiohttp_is_recorded_once(exchanges, server):
    async def send():
        http = anthropic.DefaultAioHttpClient()
        async with anthropic.AsyncAnthropic(api_key=KEY, base_url=server.url, http_client=http) as client:
            await client.messages.create(**MESSAGES)

    asyncio.run(send())
    assert bodies(exchanges) == server.bodies


def test_a_mock_of_the_sending_method_is_one_exact_request(exchanges):
    url = "https://api.anthropic.com/v1/messages"

    def answer(session, request, **options):
        response = requests.Response()
        response.request, response._content = request, json.dumps({"text": REPLY}).encode()
        return response

    async def send():
        async with aiohttp.ClientSession() as session:
            await session.post(url, json=MESSAGES)

    with mock.patch.object(requests.Session, "send", answer):
        requests.post(url, json=MESSAGES)
    with mock.patch.object(aiohttp.ClientSession, "_request", autospec=True):
        asyncio.run(send())
    mock.Mock(name="urlopen")(Request(url, json.dumps(MESSAGES).encode()), timeout=5)
    mock.Mock(name="urlopen")(Request("https://shop.example/orders", b"{}"))

    assert [(json.loads(each.body), each.approximate) for each in exchanges] == [(MESSAGES, False)] * 3
    assert REPLY in response_text(exchanges[0])
