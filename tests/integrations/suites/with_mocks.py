import asyncio
import uuid
from unittest import mock
from unittest.mock import AsyncMock, MagicMock, patch

import anthropic
import pytest
from anthropic.types import TextBlock, ToolUseBlock
from application import KEY, PROVIDER, chat_loop, messages_loop


def claude_replies():
    call = ToolUseBlock(type="tool_use", id=uuid.uuid4().hex, name="weather", input={"city": "Oslo"})
    return [MagicMock(content=[call]), MagicMock(content=[TextBlock(type="text", text="sunny")])]


@pytest.mark.parametrize("kind", [MagicMock, mock.MagicMock], ids=["unittest", "backport"])
def test_mocked_client(kind):
    client = kind()
    client.messages.create.side_effect = claude_replies()
    assert "sunny" in messages_loop(client.messages.create)


@pytest.mark.parametrize("autospec", [None, True])
def test_patched_method(autospec):
    with patch("anthropic.resources.Messages.create", side_effect=claude_replies(), autospec=autospec):
        assert "sunny" in messages_loop(anthropic.Anthropic(api_key=KEY, base_url=PROVIDER).messages.create)


def test_replies_that_are_mocks_throughout():
    client = AsyncMock()
    reply = client.chat.completions.create.return_value = MagicMock()
    reply.choices[0].message.content = "sunny"
    reply.choices[0].message.tool_calls[0].function.arguments = '{"city": "Oslo"}'
    assert "sunny" in chat_loop(lambda **arguments: asyncio.run(client.chat.completions.create(**arguments)))
