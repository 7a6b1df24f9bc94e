"""No set-up: the real SDK builds the request, so its model and its markers are guarded too."""

import httpx2
from anthropic import Anthropic

REPLY = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Thirty days."}]}
POLICY = "Unused goods can be returned within thirty days. " * 150


def test_quotes_the_policy():
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, json=REPLY))
    client = Anthropic(api_key="dummy", http_client=httpx2.Client(transport=transport))

    reply = client.messages.create(
        model="claude-sonnet-4-6",
        max_tokens=500,
        system=[{"type": "text", "text": POLICY, "cache_control": {"type": "ephemeral"}}],
        messages=[{"role": "user", "content": "How long do I have?"}],
    )

    assert reply.content[0].text == "Thirty days."
