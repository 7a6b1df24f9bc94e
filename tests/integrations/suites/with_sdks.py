import asyncio

import anthropic
import openai
import pytest
from application import (
    CLAUDE,
    KEY,
    MARKED_STATIC,
    PROVIDER,
    QUESTION,
    chat_loop,
    messages_loop,
    responses_loop,
    weather,
)

claude = anthropic.Anthropic(api_key=KEY, base_url=PROVIDER)
gpt = openai.OpenAI(api_key=KEY, base_url=PROVIDER)


def test_messages():
    assert "sunny" in messages_loop(claude.messages.create)


def test_async_messages():
    client = anthropic.AsyncAnthropic(api_key=KEY, base_url=PROVIDER)
    with asyncio.Runner() as runner:
        assert "sunny" in messages_loop(lambda **arguments: runner.run(client.messages.create(**arguments)))


# The SDK's schema for this tool is not quite the one that the other tests send.
@pytest.mark.prefix_snapshot(ignore=["prefix-fragmented"])
def test_tool_runner():
    history = [{"role": "user", "content": QUESTION}]
    runner = claude.beta.messages.tool_runner(
        model=CLAUDE, max_tokens=64, system=MARKED_STATIC, tools=[anthropic.beta_tool(weather)], messages=history
    )
    assert "sunny" in runner.until_done().content[0].text


def test_chat():
    assert "sunny" in chat_loop(gpt.chat.completions.create)


def test_responses():
    assert "sunny" in responses_loop(gpt.responses.create)
