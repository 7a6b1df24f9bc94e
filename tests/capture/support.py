import asyncio
import json
import re
from contextlib import contextmanager
from pathlib import Path

import anthropic
import pydantic

from prefix_snapshot._capture import Capture

ROOT = Path(__file__).parents[2]
KEY = "dummy-secret-key"
QUESTION = [{"role": "user", "content": "Weather in Oslo?"}]
MESSAGES = {"model": "claude-sonnet-4-6", "max_tokens": 64, "system": "Be brief.", "messages": QUESTION}
CHAT = {"model": "gpt-5", "messages": QUESTION}
RESPONSES = {"model": "gpt-5", "instructions": "Be brief.", "input": QUESTION}
_ROUTE = re.compile(r"(/messages(/batches)?|/chat/completions|/responses|/invoke.*|/converse.*|:rawPredict)$")


class Forecast(pydantic.BaseModel):
    summary: str


@anthropic.beta_tool
def weather(city: str) -> str:
    """Look up the weather."""
    return f"Sunny in {city}"


def is_llm_route(path):
    return bool(_ROUTE.search(path))


@contextmanager
def capturing(record=None, root=ROOT, **options):
    recorded = []
    capture = Capture(is_llm_route, record or recorded.append, root, **options)
    capture.start()
    try:
        yield recorded
    finally:
        capture.stop()


def run_with(client, scenario):
    async def run():
        async with client:
            return await scenario()

    return asyncio.run(run())


def bodies(exchanges):
    return [exchange.body for exchange in exchanges]


def response_text(exchange):
    return json.dumps(exchange.response())
