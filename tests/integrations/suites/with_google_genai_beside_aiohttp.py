import asyncio

import httpx2
from application import GEMINI, KEY, PROVIDER, QUESTION, STATIC, weather
from google import genai


def test_async_with_a_client_of_its_own():
    client = genai.Client(api_key=KEY, http_options={"base_url": PROVIDER, "httpx_async_client": httpx2.AsyncClient()})
    config = {"system_instruction": STATIC, "tools": [weather]}
    reply = asyncio.run(client.aio.models.generate_content(model=GEMINI, contents=QUESTION, config=config))
    assert "sunny" in reply.text
