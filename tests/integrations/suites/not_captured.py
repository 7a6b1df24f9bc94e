import asyncio
import json
import threading

import litellm
import openai
import requests
from application import CLAUDE, GEMINI, GPT, KEY, MARKED_STATIC, PROVIDER, QUESTION
from google import genai
from websockets.sync.server import serve

MESSAGES = {"max_tokens": 64, "system": MARKED_STATIC, "messages": [{"role": "user", "content": QUESTION}]}


def test_litellm_messages_through_its_native_code():
    call = litellm.anthropic.messages.acreate(**MESSAGES, model=f"anthropic/{CLAUDE}", api_base=PROVIDER, api_key=KEY)
    assert "sunny" in asyncio.run(call)["content"][0]["text"]


def test_google_genai_through_aiohttp():
    client = genai.Client(api_key=KEY, http_options={"base_url": PROVIDER})
    assert "sunny" in asyncio.run(client.aio.models.generate_content(model=GEMINI, contents=QUESTION)).text


def test_requests():
    assert "sunny" in requests.post(f"{PROVIDER}/v1/messages", json={**MESSAGES, "model": CLAUDE}).text


def test_responses_through_a_websocket():
    with serve(lambda connection: connection.send(connection.recv()), "127.0.0.1", 0) as echo:
        threading.Thread(target=echo.serve_forever, daemon=True).start()
        client = openai.OpenAI(api_key=KEY, websocket_base_url=f"ws://127.0.0.1:{echo.socket.getsockname()[1]}")
        with client.with_options(base_url=PROVIDER).responses.connect() as connection:
            connection.response.create(model=GPT, input=QUESTION)
            assert json.loads(connection.recv_bytes())["input"] == QUESTION
