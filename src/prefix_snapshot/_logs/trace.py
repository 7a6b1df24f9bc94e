"""Reads the fields of a line of our own format: a request, a usage, or both."""

from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import msgspec

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange, Json, public_url, response_documents
from prefix_snapshot._core.usage import LoggedUsage
from prefix_snapshot._logs.headers import find_header, has_affinity_header
from prefix_snapshot._logs.skipped import FAILED, NO_BODY, NO_REQUEST, NO_TOKENS, OTHER_ROUTE, Skipped
from prefix_snapshot._logs.times import parse_seconds, parse_time
from prefix_snapshot._logs.token_counts import read_usage
from prefix_snapshot._providers.json_values import as_object
from prefix_snapshot._providers.reply import token_count, usage_from_total
from prefix_snapshot._providers.routes import is_llm_route, parse_route
from prefix_snapshot._text import to_utf8

ABSENT: Any = msgspec.UNSET
BODY_FIELDS = ("messages", "input", "contents", "requests", "previous_response_id", "prompt", "instructions")
"""A bare body has one of these."""
PLACEHOLDERS = ("redacted-by-litellm", "__REDACTED__")
"""What loggers put in place of a message."""
_OPEN_OBJECT = ord("{")


class TraceLine(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """Decoding leaves `request` unparsed, since the engine parses no more of a body than is new."""

    request: msgspec.Raw = ABSENT
    url: Any = ABSENT
    response: Any = None
    headers: Any = None
    test: Any = None
    time: Any = None
    duration: Any = None
    partition: Any = None
    status: Any = None
    approximate: Any = None
    conversation: Any = None
    model: Any = None
    usage: Any = None
    id: Any = None


def read_line_fields(line: TraceLine) -> Exchange:
    """This runs for every line of a long log, so it makes no call for a field that is absent."""
    if not isinstance(url := line.url or "", str):
        raise InputError('"url" is not a string')
    url = url and parse_llm_url(url)
    body, time, documents = line.request, parse_time(line.time, "time"), to_documents(line.response)
    # A test's request is worth checking whatever it was answered. In production, a refused one cost nothing.
    if time is not None and has_failed(line.status, documents):
        raise Skipped(FAILED)
    exchange = Exchange(url, body, "", documents.copy)
    if line.usage is not None:
        if not isinstance(line.usage, dict):
            raise InputError('"usage" is not a JSON object')
        exchange.usage = read_usage(line.usage)
    if not (memoryview(body)[0] == _OPEN_OBJECT if type(body) is msgspec.Raw else isinstance(body, dict | bytes)):
        _use_usage_alone(exchange, line, time)
    exchange.time, exchange.duration = time, parse_seconds(line.duration, "duration")
    if line.headers is not None:
        exchange.betas, exchange.has_affinity_header = (
            find_header(line.headers, "anthropic-beta"),
            has_affinity_header(line.headers),
        )
    if line.test:
        exchange.test = str(line.test)
    if line.conversation is not None:
        exchange.conversation = str(line.conversation)
    if line.partition is not None:
        exchange.partition = str(line.partition)
    exchange.approximate = line.approximate is True
    return exchange


def _use_usage_alone(exchange: Exchange, line: TraceLine, time: float | None) -> None:
    for document in exchange.response() if exchange.usage is None else ():
        response = as_object(document.get("message") or document.get("response") or document)
        counts = as_object(response.get("usage") or response.get("usageMetadata"))
        exchange.usage = read_usage(counts, omits_zeros="usageMetadata" in response) or exchange.usage
    if exchange.usage is None and line.request is ABSENT and not line.url:
        raise Skipped(NO_TOKENS if line.usage else NO_REQUEST)
    if exchange.usage is None:
        raise InputError('"request" is not a JSON object') if time is None else Skipped(NO_BODY)
    exchange.body, exchange.model = b"", str(line.model or parse_route(exchange.url).model)
    exchange.reply_id = None if line.id is None else str(line.id)


def build_usage_exchange(model: Any, usage: LoggedUsage | None, otherwise: str, url: str = "") -> Exchange:
    """Return a call without its prompt. Without a usage either, it is skipped for the reason `otherwise`."""
    if usage is None:
        raise Skipped(otherwise)
    return Exchange(url, b"", usage=usage, model=str(model or ""))


@lru_cache(maxsize=256)
def parse_llm_url(url: str) -> str:
    try:
        public = public_url(url) if is_llm_route(urlsplit(url).path) else None
    except ValueError:
        raise InputError("its URL cannot be read") from None
    if public is None:
        raise Skipped(OTHER_ROUTE)
    return public


def build_logged_url(origin: str, route: str) -> str:
    """Return the URL for a body that a logger kept in another wire format than it was sent in.

    Anthropic's host is left out, because its own Chat Completions route would ignore the markers.
    """
    return parse_llm_url(route if origin.endswith("//api.anthropic.com") else origin + route)


def to_documents(response: Any) -> list[Json]:
    if isinstance(response, dict):
        return [response]
    if isinstance(response, str):
        return response_documents(to_utf8(response))
    return [document for document in response if isinstance(document, dict)] if isinstance(response, list) else []


def read_logged_usage(
    total: Any, read: Any, write: Any, long_write: Any = None, *, omits_zeros: bool = False
) -> LoggedUsage | None:
    """Takes an input count that includes the cached tokens. With `omits_zeros`, a missing cache count is a zero."""
    usage, has_cache_counts = usage_from_total(total, read, write), omits_zeros or read is not None or write is not None
    return usage and LoggedUsage(usage, has_cache_counts, None if long_write is None else token_count(long_write))


def has_failed(status: Any, documents: list[Json]) -> bool:
    """A stream that fails after it has begun was paid for, and does not count."""
    if documents and documents[0].get("error") and not documents[0].get("usage"):
        return True
    return status is not None and str(status).isdecimal() and not 200 <= int(status) < 300
