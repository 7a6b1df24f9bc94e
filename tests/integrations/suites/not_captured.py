import asyncio
import json
import threading

import litellm
import openai
from application import CLAUDE, GPT, KEY, MARKED_STATIC, PROVIDER, QUESTION
from websockets.sync.server import serve

MESSAGES = {"max_tokens": 64, "system": MARKED_STATIC, "messages": [{"role": "user", "content": QUESTION}]}


def test_litellm_messages_through_its_native_code():
    call = litellm.anthropic.messages.acreate(**MESSAGES, model=f"anthropic/{CLAUDE}", api_base=PROVIDER, api_key=KEY)
    assert "sunny" in asyncio.run(call)["content"][0]["text"]


def test_responses_through_a_websocket():
    with serve(lambda connection: connection.send(connection.recv()), "127.0.0.1", 0) as echo:
        threading.Thread(target=echo.serve_forever, daemon=True).start()
        client = openai.OpenAI(api_key=KEY, websocket_base_url=f"ws://127.0.0.1:{echo.socket.getsockname()[1]}")
        with client.with_options(base_url=PROVIDER).responses.connect() as connection:
            connection.response.create(model=GPT, input=QUESTION)
            assert json.loads(connection.recv_bytes())["input"] == QUESTION
