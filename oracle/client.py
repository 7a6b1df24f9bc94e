"""Sends requests through the real SDKs, and reads what the server says it had cached."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple

import anthropic
import httpx2
import openai

from oracle.conversation import Json, Request
from oracle.wire import FORMATS


class Route(NamedTuple):
    format: str
    model: str
    other_model: str


# The server ignores the model's name. For the product it picks the caching rules.
ROUTES = [
    Route("messages", "claude-sonnet-4-6", "claude-opus-4-8"),
    Route("chat", "gpt-4.1", "gpt-4o"),
    Route("messages", "claude-opus-5-5", "claude-sonnet-5-5"),
    Route("responses", "gpt-5.6-sol", "gpt-5.5"),
    Route("chat", "gpt-5.6-sol", "gpt-5.5"),
    Route("responses", "gpt-4.1", "gpt-4o"),
]


class Sent(NamedTuple):
    trace_line: str
    """Holds the body exactly as the server got it."""
    cached: int
    total: int


class _Transport(httpx2.HTTPTransport):
    respell = False
    trace_line = ""

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        body = request.read().decode()
        if self.respell:  # No SDK option makes it write other blanks and escapes.
            body = json.dumps(json.loads(body), ensure_ascii=True, separators=(" ,\t", " : "))
        self.trace_line = f'{{"url": "{request.url}", "request": {body}}}\n'
        headers = {name: value for name, value in request.headers.items() if name != "content-length"}
        return super().handle_request(httpx2.Request(request.method, request.url, headers=headers, content=body))


class Client:
    def __init__(self, address: str) -> None:
        self._transport = _Transport()
        http = httpx2.Client(transport=self._transport, trust_env=False)
        self._anthropic = anthropic.Anthropic(base_url=address, api_key="unused", http_client=http, max_retries=0)
        self._openai = openai.OpenAI(base_url=f"{address}/v1", api_key="unused", http_client=http, max_retries=0)
        self._senders: dict[str, Callable[[Json, bool], tuple[int, int]]] = {
            "messages": self._messages,
            "chat": self._chat,
            "responses": self._responses,
        }

    def send(self, route: Route, request: Request) -> Sent:
        model = route.other_model if "other model" in request.style else route.model
        self._transport.respell = "respelled JSON" in request.style
        body = {"model": model, **FORMATS[route.format](request).body}
        cached, total = self._senders[route.format](body, "stream" in request.style)
        return Sent(self._transport.trace_line, cached, total)

    def _messages(self, body: Json, stream: bool) -> tuple[int, int]:
        answer: Any = self._anthropic.messages.create(**body, stream=stream)
        usage = (list(answer)[0].message if stream else answer).usage  # noqa: RUF015 (a stream must be read to its end)
        return usage.cache_read_input_tokens, usage.cache_read_input_tokens + usage.input_tokens

    def _chat(self, body: Json, stream: bool) -> tuple[int, int]:
        options: Json = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
        answer: Any = self._openai.chat.completions.create(**body, **options)
        usage = (list(answer)[-1] if stream else answer).usage
        return usage.prompt_tokens_details.cached_tokens, usage.prompt_tokens

    def _responses(self, body: Json, stream: bool) -> tuple[int, int]:
        answer: Any = self._openai.responses.create(**body, stream=stream)
        usage = (list(answer)[-1].response if stream else answer).usage
        return usage.input_tokens_details.cached_tokens, usage.input_tokens
