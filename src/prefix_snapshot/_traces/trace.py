"""Reads a line of our own format: a request body, or an object around one."""

from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import msgspec

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange, Json, public_url, response_documents
from prefix_snapshot._providers import is_llm_route
from prefix_snapshot._text import encoded
from prefix_snapshot._traces.headers import header
from prefix_snapshot._traces.tally import FAILED, NO_BODY, NO_REQUEST, OTHER_ROUTE, Skipped
from prefix_snapshot._traces.times import moment, seconds

FIELDS = ("url", "response", "headers", "test", "time", "duration", "partition", "status", "approximate")
"""Those beside `request`."""
BODY_FIELDS = ("messages", "input", "contents", "requests", "previous_response_id", "prompt", "instructions")
"""A bare body has one of these."""


def exchange(line: Json, text: bytes | None = None) -> Exchange:
    """With `text`, the line as it was stored, its `request` is still unparsed, and so is a bare body."""
    if "request" not in line and "url" not in line:
        if line.keys().isdisjoint(BODY_FIELDS):
            raise Skipped(NO_REQUEST)
        found = Exchange("", line if text is None else text)
        if "time" in line:
            found.time, found.duration = moment(line["time"], "time"), seconds(line.get("duration"), "duration")
        return found
    url, body = line.get("url") or "", line.get("request")
    if not isinstance(url, str):
        raise InputError('"url" is not a string')
    url = llm_url(url) if url else ""
    time = moment(line.get("time"), "time")
    if isinstance(body, msgspec.Raw):
        body = bytes(body)
    if not (isinstance(body, dict) or (isinstance(body, bytes) and body.startswith(b"{"))):
        raise InputError('"request" is not a JSON object') if time is None else Skipped(NO_BODY)
    documents = documents_of(line.get("response"))
    # A test's request is worth checking whatever it was answered. In production, a refused one cost nothing.
    if time is not None and has_failed(line.get("status"), documents):
        raise Skipped(FAILED)
    return Exchange(
        url,
        body,
        header(line.get("headers"), "anthropic-beta"),
        documents.copy,
        test=str(line.get("test") or ""),
        time=time,
        duration=seconds(line.get("duration"), "duration"),
        partition="" if line.get("partition") is None else str(line["partition"]),
        approximate=line.get("approximate") is True,
    )


def llm_url(url: str) -> str:
    if public := _public_llm_url(url):
        return public
    raise Skipped(OTHER_ROUTE)


@lru_cache(maxsize=256)
def _public_llm_url(url: str) -> str | None:
    try:
        return public_url(url) if is_llm_route(urlsplit(url).path) else None
    except ValueError:
        raise InputError("its URL cannot be read") from None


def documents_of(response: Any) -> list[Json]:
    if isinstance(response, dict):
        return [response]
    if isinstance(response, str):
        return response_documents(encoded(response))
    return [each for each in response if isinstance(each, dict)] if isinstance(response, list) else []


def has_failed(status: Any, documents: list[Json]) -> bool:
    """A stream that fails after it has begun was paid for, and does not count."""
    if documents and documents[0].get("error") and not documents[0].get("usage"):
        return True
    return status is not None and str(status).isdecimal() and not 200 <= int(status) < 300
