"""Reads a line of our own format: a request body, or an object around one."""

from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import msgspec

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange, Json, public_url, response_documents
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._logs.headers import find_header
from prefix_snapshot._logs.skipped import FAILED, NO_BODY, NO_REQUEST, OTHER_ROUTE, Skipped
from prefix_snapshot._logs.times import parse_seconds, parse_time
from prefix_snapshot._providers.reply import usage_from_total
from prefix_snapshot._providers.routes import is_llm_route
from prefix_snapshot._text import to_utf8

ABSENT: Any = msgspec.UNSET
BODY_FIELDS = ("messages", "input", "contents", "requests", "previous_response_id", "prompt", "instructions")
"""A bare body has one of these."""
PLACEHOLDERS = ("redacted-by-litellm", "__REDACTED__")
"""What loggers put in place of a message."""
_OPEN_OBJECT = ord("{")


class TraceLine(msgspec.Struct, gc=False):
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


def read_call(record: Json) -> Exchange:
    line = TraceLine(**{key: record[key] for key in TraceLine.__struct_fields__ if key in record})
    if line.request is not ABSENT or line.url is not ABSENT:
        return read_wrapped_body(line)
    if record.keys().isdisjoint(BODY_FIELDS):
        raise Skipped(NO_REQUEST)
    return read_bare_body(line, record)


def read_bare_body(line: TraceLine, body: bytes | Json) -> Exchange:
    time = parse_time(line.time, "time")
    return Exchange("", body, time=time, duration=None if time is None else parse_seconds(line.duration, "duration"))


def read_wrapped_body(line: TraceLine) -> Exchange:
    """Read a line that has its body under "request".

    This runs for every line of a long log, so it makes no call for a field that is absent.
    """
    if not isinstance(url := line.url or "", str):
        raise InputError('"url" is not a string')
    url = url and parse_llm_url(url)
    body, time = line.request, parse_time(line.time, "time")
    if not (memoryview(body)[0] == _OPEN_OBJECT if type(body) is msgspec.Raw else isinstance(body, dict)):
        raise InputError('"request" is not a JSON object') if time is None else Skipped(NO_BODY)
    documents = to_documents(line.response)
    # A test's request is worth checking whatever it was answered. In production, a refused one cost nothing.
    if time is not None and has_failed(line.status, documents):
        raise Skipped(FAILED)
    exchange = Exchange(
        url, body, "" if line.headers is None else find_header(line.headers, "anthropic-beta"), documents.copy
    )
    exchange.time, exchange.duration = time, parse_seconds(line.duration, "duration")
    if line.test:
        exchange.test = str(line.test)
    if line.partition is not None:
        exchange.partition = str(line.partition)
    exchange.approximate = line.approximate is True
    return exchange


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


def read_logged_usage(total: Any, read: Any, write: Any) -> Usage | None:
    """Return None if the log has neither cache count. That is not the same as a count of zero."""
    return None if read is None and write is None else usage_from_total(total, read, write)


def has_failed(status: Any, documents: list[Json]) -> bool:
    """A stream that fails after it has begun was paid for, and does not count."""
    if documents and documents[0].get("error") and not documents[0].get("usage"):
        return True
    return status is not None and str(status).isdecimal() and not 200 <= int(status) < 300
