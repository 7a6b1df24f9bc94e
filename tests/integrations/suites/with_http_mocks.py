import json

import anthropic
import httpx
import requests
import responses
from application import KEY, PROVIDER, messages_loop

URL = f"{PROVIDER}/v1/messages"
REPLIES = [
    {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "weather", "input": {"city": "Oslo"}}]},
    {"role": "assistant", "content": [{"type": "text", "text": "Mocked"}]},
]
claude = anthropic.Anthropic(api_key=KEY, base_url=PROVIDER)


def test_respx(respx_mock):
    respx_mock.post(URL).side_effect = [httpx.Response(200, json=reply) for reply in REPLIES]
    assert messages_loop(claude.messages.create) == "Mocked"


def test_pytest_httpx(httpx_mock):
    for reply in REPLIES:
        httpx_mock.add_response(url=URL, json=reply)
    assert messages_loop(claude.messages.create) == "Mocked"


def create_through_requests(**request):
    body = json.dumps(request, default=lambda block: block.to_dict())
    return anthropic.types.Message.construct(**requests.post(URL, data=body).json())


def test_requests_mock(requests_mock):
    requests_mock.post(URL, [{"json": reply} for reply in REPLIES])
    assert messages_loop(create_through_requests) == "Mocked"


@responses.activate
def test_responses():
    for reply in REPLIES:
        responses.post(URL, json=reply)
    assert messages_loop(create_through_requests) == "Mocked"
