import io
import json

import pytest

from tests.capture.provider import REPLY
from tests.capture.support import KEY, MESSAGES, bodies, response_text

pytest.importorskip("botocore")

from botocore.config import Config
from botocore.response import StreamingBody
from botocore.session import Session
from botocore.stub import Stubber

CONVERSE = {"modelId": "claude", "messages": [{"role": "user", "content": [{"text": "Weather in Oslo?"}]}]}
INVOKE = {"modelId": "claude", "body": json.dumps(MESSAGES)}


@pytest.fixture(scope="module")
def session():
    return Session()


@pytest.fixture
def connect(session, server, monkeypatch):
    def create(service):
        config = Config(retries={"mode": "standard"}, proxies={})
        keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": KEY}
        clients.append(session.create_client(service, "us-east-1", endpoint_url=server.url, config=config, **keys))
        return clients[-1]

    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda seconds: None)
    clients = []
    yield create
    for client in clients:
        client.close()


@pytest.fixture
def bedrock(connect):
    return connect("bedrock-runtime")


CALLS = {
    "converse": lambda bedrock: bedrock.converse(**CONVERSE),
    "converse-stream": lambda bedrock: list(bedrock.converse_stream(**CONVERSE)["stream"]),
    "invoke": lambda bedrock: bedrock.invoke_model(**INVOKE)["body"].read(),
    "invoke-with-response-stream": lambda bedrock: list(bedrock.invoke_model_with_response_stream(**INVOKE)["body"]),
}


@pytest.mark.parametrize(("route", "call"), CALLS.items(), ids=CALLS)
def test_a_retried_call_is_recorded_once_with_its_reply(route, call, exchanges, server, bedrock):
    server.failures = [500]
    call(bedrock)
    [exchange] = exchanges
    assert (exchange.url, [exchange.body] * 2) == (f"{server.url}/model/claude/{route}", server.bodies)
    assert REPLY in response_text(exchange)


def test_a_body_is_never_read_ahead(exchanges, bedrock):
    result = bedrock.invoke_model(**INVOKE)
    assert exchanges[0].response() == []
    with result["body"] as body:
        assert json.load(body) == exchanges[0].response()[0]


def test_a_body_that_is_read_by_lines(exchanges, bedrock):
    with bedrock.invoke_model(**INVOKE)["body"] as body:
        assert [json.loads(line) for line in body] == exchanges[0].response()


def test_a_stubbed_call(exchanges, server, bedrock):
    content = json.dumps({"content": [{"type": "text", "text": REPLY}]}).encode()
    with Stubber(bedrock) as stubber:
        for body in (StreamingBody(io.BytesIO(content), len(content)), io.BytesIO(content)):
            stubber.add_response("invoke_model", {"body": body, "contentType": "application/json"})
            assert bedrock.invoke_model(**INVOKE)["body"].read() == content
    assert (bodies(exchanges), server.bodies) == ([INVOKE["body"].encode()] * 2, [])
    assert REPLY in response_text(exchanges[0])


def test_a_file_as_body_goes_out_whole_and_is_recorded_as_unreadable(exchanges, server, bedrock):
    bedrock.invoke_model(modelId="claude", body=io.BytesIO(b"{}"))["body"].read()
    assert (bodies(exchanges), server.bodies) == ([b""], [b"{}"])


def test_token_counts_and_other_services_are_not_recorded(exchanges, server, bedrock, connect):
    bedrock.count_tokens(modelId="claude", input={"converse": {"messages": CONVERSE["messages"]}})
    connect("pinpoint").send_messages(ApplicationId="app", MessageRequest={"MessageConfiguration": {}})
    assert (len(server.bodies), exchanges) == (2, [])
