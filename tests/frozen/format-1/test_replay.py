"""The suite that recorded the store beside it. Never change or re-record these files: add a folder for a new format."""

import json
from pathlib import Path

import httpx2
import pytest

LINES = [json.loads(line) for line in Path(__file__).with_name("requests.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("name", sorted({line["test"] for line in LINES}))
def test_replay(name):
    with httpx2.Client(transport=httpx2.MockTransport(lambda request: httpx2.Response(200)), trust_env=False) as client:
        for line in LINES:
            if line["test"] == name:
                assert client.post(line["url"], json=line["request"]).is_success
