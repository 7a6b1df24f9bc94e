from unittest.mock import MagicMock

import boto3
import pytest
from application import BEDROCK_CLAUDE, FUNCTION, KEY, PROVIDER, QUESTION, SCHEMA, STATIC, weather
from botocore.stub import Stubber

TOOL = {"name": "weather", "description": FUNCTION["description"], "inputSchema": {"json": SCHEMA}}
REPLIES = [
    {
        "output": {"message": {"role": "assistant", "content": [block]}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15},
        "metrics": {"latencyMs": 1},
    }
    for block in ({"toolUse": {"toolUseId": "1", "name": "weather", "input": {"city": "Oslo"}}}, {"text": "sunny"})
]


def converse_loop(client):
    system = [{"text": STATIC}, {"cachePoint": {"type": "default"}}]
    options = {"modelId": BEDROCK_CLAUDE, "system": system, "toolConfig": {"tools": [{"toolSpec": TOOL}]}}
    history = [{"role": "user", "content": [{"text": QUESTION}]}]
    reply = client.converse(**options, messages=history)["output"]["message"]
    call = reply["content"][0]["toolUse"]
    result = {"toolUseId": call["toolUseId"], "content": [{"text": weather(**call["input"])}]}
    history += [reply, {"role": "user", "content": [{"toolResult": result}]}]
    return client.converse(**options, messages=history)["output"]["message"]["content"][0]["text"]


@pytest.fixture
def bedrock():
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": KEY}
    return boto3.client("bedrock-runtime", "us-east-1", endpoint_url=PROVIDER, **keys)


def test_over_http(bedrock):
    assert "sunny" in converse_loop(bedrock)


def test_stubbed(bedrock):
    with Stubber(bedrock) as stubber:
        for reply in REPLIES:
            stubber.add_response("converse", reply)
        assert "sunny" in converse_loop(bedrock)


def test_mocked():
    assert "sunny" in converse_loop(MagicMock(**{"converse.side_effect": REPLIES}))
