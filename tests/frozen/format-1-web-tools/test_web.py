"""The suite that recorded the store beside it. Never change or re-record it."""

import httpx2

MARK = {"cache_control": {"type": "ephemeral"}}
RULES = "Verify the order, and quote the policy. " * 130


def test_search():
    find = {"name": "find", "description": "Find an order.", "input_schema": {"type": "object"}}
    tools = [find, {"type": "web_search_20250305", "name": "web_search", "max_uses": 3, **MARK}]
    body = {"model": "claude-sonnet-4-6", "tools": tools, "system": [{"type": "text", "text": RULES, **MARK}]}
    with httpx2.Client(transport=httpx2.MockTransport(lambda request: httpx2.Response(200)), trust_env=False) as client:
        client.post("https://llm.invalid/v1/messages", json=body | {"messages": [{"role": "user", "content": "Hi"}]})
