import asyncio

from application import GEMINI, KEY, PROVIDER, QUESTION, STATIC, weather
from google import genai

CLIENT = genai.Client(api_key=KEY, http_options={"base_url": PROVIDER})
REQUEST = {"model": GEMINI, "contents": QUESTION, "config": {"system_instruction": STATIC, "tools": [weather]}}


def test_sync():
    assert "sunny" in CLIENT.models.generate_content(**REQUEST).text


def test_async():
    assert "sunny" in asyncio.run(CLIENT.aio.models.generate_content(**REQUEST)).text
