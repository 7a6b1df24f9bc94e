"""What is answered, what is refused by name, and what is left alone."""

import asyncio
import base64
import json

import anthropic
import httpx
import httpx2
import openai
import pytest
import vcr

from prefix_snapshot._capture.event_stream import parse_response_body
from prefix_snapshot._offline import refusals
from prefix_snapshot._offline.answers import FIXED_REPLY
from tests.offline.conftest import NO_CERTIFICATES, LeftTheMachine
from tests.offline.samples import ASK_CHAT, ASK_CLAUDE, CLAUDE, QUESTION

pytestmark = pytest.mark.prefix_snapshot(enabled=False)

BEDROCK = f"https://bedrock-runtime.us-east-1.amazonaws.com/model/us.anthropic.{CLAUDE}"
GEMINI_EMBEDDING = "https://generativelanguage.googleapis.com/v1beta/models/gemini-3-pro:embedContent"
GEMINI_BODY = {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]}
CONVERSE_BODY = {"messages": [{"role": "user", "content": [{"text": "Hello"}]}]}


@pytest.fixture(params=["httpx", "httpx async", "httpx2", "httpx2 async"])
def post(request):
    library = httpx2 if "httpx2" in request.param else httpx

    def post(url, proxy=None, **options):
        with library.Client(proxy=proxy, verify=NO_CERTIFICATES) as client:
            return client.post(url, **options)

    async def post_async(url, proxy=None, **options):
        async with library.AsyncClient(proxy=proxy, verify=NO_CERTIFICATES) as client:
            return await client.post(url, **options)

    return (lambda *args, **options: asyncio.run(post_async(*args, **options))) if "async" in request.param else post


def test_without_the_stand_in_the_guard_stops_the_call():
    with httpx2.Client(verify=NO_CERTIFICATES) as client, pytest.raises(LeftTheMachine):
        client.post("https://gateway.example/v1/messages", json=ASK_CLAUDE)


def test_a_call_is_answered_even_if_it_would_leave_through_a_local_proxy(post, stand_in, echo_server):
    for proxy in None, echo_server:
        response = post("http://gateway.example/v1/messages", json=ASK_CLAUDE, proxy=proxy)

        assert response.json()["content"][0]["text"] == FIXED_REPLY


@pytest.mark.parametrize("path", ["/orders", "/channels/1/messages"])
def test_other_traffic_goes_out_unchanged(post, stand_in, echo_server, path):
    response = post(f"http://chat.example{path}?page=2", json={"content": "Hello"}, proxy=echo_server)

    assert response.headers["x-target"] == f"http://chat.example{path}?page=2"
    assert response.json() == {"content": "Hello"}
    assert refusals(stand_in) == []


def test_a_streamed_upload_to_a_lookalike_route_arrives_whole(stand_in, echo_server):
    with httpx2.Client(proxy=echo_server, verify=NO_CERTIFICATES) as client:
        parts = iter([b"to=1&", b"text=Hi"])
        response = client.post("http://sms.example/v1/messages", content=parts, headers={"content-length": "12"})

    assert response.content == b"to=1&text=Hi"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "llm.localhost", "[::1]", "0.0.0.0"])
def test_a_server_on_this_machine_keeps_answering(stand_in, echo_server, host):
    with httpx2.Client(proxy=echo_server, verify=NO_CERTIFICATES) as client:
        assert client.post(f"http://{host}/v1/chat/completions", json=ASK_CHAT).json() == ASK_CHAT


def test_a_mock_transport_keeps_answering(stand_in):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json={"id": "from the mock"}))

    with anthropic.Anthropic(http_client=httpx2.Client(transport=transport)) as client:
        assert client.messages.create(**ASK_CLAUDE).id == "from the mock"


@pytest.mark.parametrize("mode", ["once", "all", "new_episodes"])
def test_no_answer_is_saved_to_a_cassette(claude, stand_in, tmp_path, mode):
    stand_in.reply("Made up.")

    with vcr.use_cassette(tmp_path / "cassette.yaml", record_mode=mode):
        assert claude.messages.create(**ASK_CLAUDE).content[0].text == "Made up."

    assert not (tmp_path / "cassette.yaml").exists()


@pytest.mark.parametrize(("mode", "answer"), [("none", "Genuine."), ("all", "Made up.")])
def test_a_cassette_answers_first_and_is_never_overwritten(claude, stand_in, tmp_path, mode, answer):
    stand_in.reply("Genuine.")
    reply = claude.messages.create(**ASK_CLAUDE).to_json()
    request = {"method": "POST", "uri": "https://api.anthropic.com/v1/messages", "body": "{}", "headers": {}}
    response = {"status": {"code": 200, "message": "OK"}, "body": {"string": reply}}
    response["headers"] = {"content-type": ["application/json"]}
    recorded = json.dumps({"version": 1, "interactions": [{"request": request, "response": response}]})
    (tmp_path / "cassette.yaml").write_text(recorded)
    stand_in.reply("Made up.")

    with vcr.use_cassette(tmp_path / "cassette.yaml", record_mode=mode):
        assert claude.messages.create(**ASK_CLAUDE).content[0].text == answer

    assert (tmp_path / "cassette.yaml").read_text() == recorded


def test_claude_on_bedrock(http):
    body = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 100, "messages": QUESTION}

    plain = http.post(f"{BEDROCK}/invoke", json=body).json()
    events = parse_response_body(http.post(f"{BEDROCK}/invoke-with-response-stream", json=body).content)

    assert plain["content"][0]["text"] == FIXED_REPLY
    assert "".join(event.get("delta", {}).get("text", "") for event in events) == FIXED_REPLY


@pytest.mark.parametrize(
    ("url", "body"),
    [
        (GEMINI_EMBEDDING, GEMINI_BODY),
        (f"{BEDROCK}/converse", CONVERSE_BODY),
        ("https://bedrock-runtime.us-east-1.amazonaws.com/model/amazon.nova-pro-v1/invoke", CONVERSE_BODY),
        ("https://api.anthropic.com/v1/messages/batches", {"requests": [{"custom_id": "a", "params": ASK_CLAUDE}]}),
        ("https://api.openai.com/v1/batches", {"input_file_id": "file-1"}),
        ("https://api.openai.com/v1/embeddings", {"model": "text-embedding-3-small", "input": "Hello"}),
        ("https://gateway.example/v1/completions", {"model": "llama", "prompt": "Hello"}),
    ],
)
def test_a_route_without_an_answer_is_refused_by_name(http, stand_in, url, body):
    responses = [http.post(url, json=body) for _ in range(2)]

    [refusal] = refusals(stand_in)
    assert f"POST {url}:" in refusal
    assert [(each.status_code, each.json()["error"]["message"]) for each in responses] == [(400, refusal)] * 2


def test_the_dummy_key_never_goes_out(http, stand_in):
    client = openai.OpenAI(base_url="https://gateway.example/v1", http_client=http)

    with pytest.raises(openai.BadRequestError, match=r"cannot answer GET https://gateway\.example/v1/models"):
        client.models.list()


def test_a_refusal_holds_no_credential(http, stand_in):
    http.post(
        GEMINI_EMBEDDING.replace("//", "//name:secret@") + "?key=secret", json=GEMINI_BODY, headers={"x-key": "secret"}
    )

    [refusal] = refusals(stand_in)
    assert "secret" not in refusal
    assert base64.b64encode(b"name:secret").decode() not in refusal


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ('{"model": ', "not a JSON object"),
        (json.dumps(ASK_CHAT | {"tools": [{"function": {}}]}), "malformed"),
        (json.dumps(ASK_CHAT | {"response_format": {"json_schema": {"schema": False}}}), "Queue an answer"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused_with_the_reason(http, stand_in, body, reason):
    assert http.post("https://api.openai.com/v1/chat/completions", content=body).status_code == 400
    assert reason in refusals(stand_in)[0]
