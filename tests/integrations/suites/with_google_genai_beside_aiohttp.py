"""With aiohttp installed, google-genai sends its async calls through it."""

import asyncio

from application import GEMINI, KEY, PROVIDER, QUESTION, STATIC, weather
from google import genai

REQUEST = {"model": GEMINI, "contents": QUESTION, "config": {"system_instruction": STATIC, "tools": [weather]}}


def test_async():
    client = genai.Client(api_key=KEY, http_options={"base_url": PROVIDER})
    assert "sunny" in asyncio.run(client.aio.models.generate_content(**REQUEST)).text


def test_async_stream_from_the_stand_in(prefix_provider):
    prefix_provider.call_tool("weather", {"city": "Oslo"})
    prefix_provider.reply("It is sunny.")

    async def read():
        client = genai.Client(api_key=KEY, http_options={"base_url": "https://gateway.example"})
        return [chunk async for chunk in await client.aio.models.generate_content_stream(**REQUEST)]

    assert asyncio.run(read())[-1].text == "sunny."
