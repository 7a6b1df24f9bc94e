"""The suite that recorded the store beside it, whose hashes differ in format 2. Never change or re-record it."""

import os
from unittest.mock import Mock

import httpx2
import pytest

MARK = {"cache_control": {"type": "ephemeral"}}
RULES = "Verify the order, and quote the policy. " * 130
HANDBOOK = "Goods may be returned within thirty days. " * 15 + "\nRevised 2024-03-09.\n" + "Keep the receipt. " * 30


def post(route, **body):
    with httpx2.Client(transport=httpx2.MockTransport(lambda request: httpx2.Response(200)), trust_env=False) as client:
        client.post(f"https://llm.invalid/v1/{route}", json=body)


def test_handbook():
    document = {"type": "text", "text": os.environ.get("PREFACE", "Handbook\n") + HANDBOOK, **MARK}
    messages = [{"role": "user", "content": [document, {"type": "text", "text": "Can I return boots?"}]}]
    system = [{"type": "text", "text": RULES, **MARK}]
    post("messages", model="claude-sonnet-4-6", max_tokens=9, system=system, messages=messages)


@pytest.mark.parametrize("question", ["Boots?", "Tents?"])
def test_stock(question):
    tool = {"type": "mcp", "server_label": "stock", "server_url": "https://mcp.invalid/s/NotReal0a1B2c3a1B2c3/mcp"}
    prompt = os.environ.get("STOCK", "Check the stock first.")
    post("responses", model="gpt-5.4", tools=[tool], instructions=prompt, input=question)
    summarise()


def test_summary():
    summarise()


def summarise():
    """The release that wrote the store did not capture this."""
    system = os.environ.get("SUMMARY", "Sum the case up in one line.")
    Mock(name="ask")(
        model="gpt-5.4", messages=[{"role": "system", "content": system}, {"role": "user", "content": "Hi"}]
    )
