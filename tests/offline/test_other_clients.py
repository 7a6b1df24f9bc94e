"""HTTP libraries that the SDKs do not need. Each test runs where its library is installed."""

import asyncio
import json
from urllib.error import HTTPError
from urllib.request import urlopen

import anthropic
import httpx
import openai
import pytest
import vcr

from prefix_snapshot._offline import refusals
from prefix_snapshot._offline.answers import FIXED_REPLY
from tests.offline.samples import ASK_CHAT, ASK_CLAUDE, CLAUDE, LONG_PROMPT, QUESTION

pytestmark = pytest.mark.prefix_snapshot(enabled=False)

CHAT = "https://gateway.example/v1/chat/completions"


@pytest.fixture
def bedrock(stand_in):
    session = pytest.importorskip("botocore.session").get_session()
    client = session.create_client("bedrock-runtime", "us-east-1", aws_access_key_id="a", aws_secret_access_key="b")
    yield client
    client.close()


def test_botocore_gets_claude_and_is_refused_converse(bedrock, stand_in):
    body = json.dumps({"anthropic_version": "bedrock-2023-05-31", "max_tokens": 100, "messages": QUESTION})

    plain = json.load(bedrock.invoke_model(modelId=CLAUDE, body=body)["body"])
    stream = bedrock.invoke_model_with_response_stream(modelId=CLAUDE, body=body)["body"]
    with pytest.raises(bedrock.exceptions.ClientError, match=r"cannot answer POST https://\S+/converse"):
        bedrock.converse(modelId=CLAUDE, messages=[{"role": "user", "content": [{"text": "Hello"}]}])

    events = [json.loads(event["chunk"]["bytes"]) for event in stream]
    assert plain["content"][0]["text"] == FIXED_REPLY
    assert "".join(event.get("delta", {}).get("text", "") for event in events) == FIXED_REPLY
    assert len(refusals(stand_in)) == 1


def test_the_anthropic_bedrock_client_streams(http):
    pytest.importorskip("botocore")
    client = anthropic.AnthropicBedrock(
        aws_region="us-east-1", aws_access_key="a", aws_secret_key="b", http_client=http
    )

    with client.messages.stream(**ASK_CLAUDE) as stream:
        assert stream.get_final_text() == FIXED_REPLY


def test_urllib3_is_answered_and_its_other_traffic_goes_out(stand_in, echo_server):
    urllib3 = pytest.importorskip("urllib3")

    with urllib3.PoolManager() as direct, urllib3.ProxyManager(echo_server) as proxied:
        assert direct.request("POST", CHAT, json=ASK_CHAT).json()["object"] == "chat.completion"
        assert direct.request("POST", f"{echo_server}/v1/chat/completions", json=ASK_CHAT).json() == ASK_CHAT
        assert proxied.request("POST", "http://chat.example/messages", body="Hello").data == b"Hello"


def test_a_cassette_under_urllib3_keeps_answering(stand_in, tmp_path):
    urllib3 = pytest.importorskip("urllib3")
    request = {"method": "POST", "uri": CHAT, "body": None, "headers": {}}
    response = {"status": {"code": 200, "message": "OK"}, "headers": {}, "body": {"string": "Recorded."}}
    cassette = tmp_path / "cassette.yaml"
    cassette.write_text(json.dumps({"version": 1, "interactions": [{"request": request, "response": response}]}))

    with vcr.use_cassette(cassette, record_mode="none"), urllib3.PoolManager() as pool:
        assert pool.request("POST", CHAT, json=ASK_CHAT).data == b"Recorded."


def test_the_sdks_aiohttp_clients_are_answered(stand_in):
    pytest.importorskip("aiohttp")

    async def ask():
        async with (
            anthropic.AsyncAnthropic(http_client=anthropic.DefaultAioHttpClient()) as claude,
            openai.AsyncOpenAI(http_client=openai.DefaultAioHttpClient()) as gpt,
            claude.messages.stream(**ASK_CLAUDE, system=LONG_PROMPT * 20) as stream,
        ):
            completions = [await gpt.chat.completions.create(**ASK_CHAT) for _ in range(2)]
            return await stream.get_final_text(), *(each.choices[0].message.content for each in completions)

    stand_in.reply("word " * 3000)

    assert asyncio.run(ask()) == ("word " * 3000, FIXED_REPLY, FIXED_REPLY)


def test_aiohttp_is_refused_by_name_and_its_other_traffic_goes_out(stand_in, echo_server):
    aiohttp = pytest.importorskip("aiohttp")

    async def ask():
        async with aiohttp.ClientSession() as session:
            refused = await session.get("https://api.openai.com/v1/models")
            lookalike = await session.post("http://chat.example/messages", data="Hello", proxy=echo_server)
            local = await session.post(f"{echo_server}/v1/chat/completions", json=ASK_CHAT)
            return refused.status, await lookalike.text(), json.loads(await local.text())

    assert asyncio.run(ask()) == (400, "Hello", ASK_CHAT)
    assert "GET https://api.openai.com/v1/models" in refusals(stand_in)[0]


def test_respx_keeps_answering(stand_in):
    respx = pytest.importorskip("respx")

    with respx.mock:
        respx.post(CHAT).respond(text="Mocked.")

        assert httpx.post(CHAT, json=ASK_CHAT).text == "Mocked."


def test_urllib_is_answered_or_refused_and_its_other_traffic_goes_out(stand_in, echo_server):
    with urlopen(CHAT, json.dumps(ASK_CHAT).encode()) as response:
        assert json.load(response)["choices"][0]["message"]["content"] == FIXED_REPLY
    with pytest.raises(HTTPError) as refusal:
        urlopen("https://api.openai.com/v1/embeddings", b"{}")
    with refusal.value as error, urlopen(f"{echo_server}/v1/chat/completions", b"mine") as echo:
        assert (error.code, len(refusals(stand_in)), echo.read()) == (400, 1, b"mine")
