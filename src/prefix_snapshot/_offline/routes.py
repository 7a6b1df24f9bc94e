"""Which calls are kept off the network, and which of those can be answered."""

import re
from collections.abc import Callable, Iterable
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._offline.formats import Format, chat, gemini, messages, responses
from prefix_snapshot._offline.wire import HttpCall, HttpReply, aws_event_stream, event_stream, json_array
from prefix_snapshot._providers.routes import is_llm_route, parse_route

DUMMY_KEY = "prefix-snapshot-offline"

_PROVIDER_HOST = re.compile(
    r"api\.anthropic\.com|(.+\.)?api\.openai\.com|.+\.openai\.azure\.com"
    r"|generativelanguage\.googleapis\.com|bedrock-runtime\..+\.amazonaws\.com"
)
# Paths that no other kind of service has, unlike /messages and /responses.
_PROVIDER_PATH = re.compile(
    r"(/chat/completions|/v1/completions|/responses/compact|/count_tokens|/responses/input_tokens|:countTokens)$"
)
_TOKEN_COUNTS = {
    "/messages/count_tokens": "/v1/messages",
    "/count-tokens:rawPredict": "/v1/messages",
    "/responses/input_tokens": "/v1/responses",
}
_FORMATS: dict[str, Format] = {"anthropic": messages, "chat": chat, "responses": responses, "gemini": gemini}


class AnswerFormat(NamedTuple):
    format: Format
    stream: Callable[[Iterable[Json]], HttpReply] | None


def concerns(call: HttpCall) -> bool:
    """Whether the call may be for an LLM provider on another machine. Its body may still show that it is not."""
    if is_local(urlsplit(call.url).hostname or ""):
        return False
    return is_for_provider(call) or (call.method == "POST" and is_llm_route(_path(call)))


def is_for_provider(call: HttpCall) -> bool:
    return bool(
        _PROVIDER_HOST.fullmatch(urlsplit(call.url).hostname or "")
        or _PROVIDER_PATH.search(_path(call))
        or "anthropic-version" in call.headers
        or any(DUMMY_KEY in value for value in call.headers.values())
    )


def route_of(call: HttpCall, request: Json) -> AnswerFormat | None:
    path = _path(call)
    stream = event_stream if request.get("stream") or path.endswith(":streamRawPredict") else None
    route = parse_route(path)
    if "gemini" in route.wire_formats:
        stream = event_stream if call.asks_for_events else json_array
        return AnswerFormat(gemini, stream if path.endswith(":streamGenerateContent") else None)
    # On Bedrock and Vertex, one route takes the bodies of many makers' models.
    if path.endswith("/batches") or (route.platform != "direct" and "anthropic_version" not in request):
        return None
    stream = aws_event_stream if path.endswith("-with-response-stream") else stream
    return next((AnswerFormat(_FORMATS[name], stream) for name in route.wire_formats if name in _FORMATS), None)


def counted_route(call: HttpCall) -> str | None:
    """For a call that counts tokens, the route that takes the same body."""
    path = _path(call)
    if path.endswith(":countTokens"):
        return path.removesuffix(":countTokens") + ":generateContent"
    return next((route for end, route in _TOKEN_COUNTS.items() if path.endswith(end)), None)


def describe_count(route: str, tokens: int) -> Json:
    """Return the answer to a call that counts the tokens of a request for `route`."""
    if route.endswith(":generateContent"):
        return {"totalTokens": tokens}
    return {**({"object": "response.input_tokens"} if route.endswith("/responses") else {}), "input_tokens": tokens}


def _path(call: HttpCall) -> str:
    return unquote(urlsplit(call.url).path).rstrip("/")


def is_local(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
