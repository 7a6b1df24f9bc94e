import anthropic
import openai
import vcr
from application import KEY, PROVIDER, chat_loop, messages_loop


def test_messages():
    with vcr.use_cassette("messages.yaml"):
        assert "sunny" in messages_loop(anthropic.Anthropic(api_key=KEY, base_url=PROVIDER).messages.create)


def test_chat():
    with vcr.use_cassette("chat.yaml"):
        assert "sunny" in chat_loop(openai.OpenAI(api_key=KEY, base_url=PROVIDER).chat.completions.create)
