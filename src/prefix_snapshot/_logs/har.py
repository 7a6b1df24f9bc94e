"""Reads HAR 1.2, as browsers, mitmproxy and Polly.JS write it."""

import json
import re
from contextlib import suppress
from typing import Any

from xxhash import xxh3_64_hexdigest

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs.bodies import as_bytes, from_base64, response_in, unpacked
from prefix_snapshot._logs.headers import header
from prefix_snapshot._logs.skipped import FAILED, NO_BODY, OTHER_ROUTE, Skipped
from prefix_snapshot._logs.times import moment
from prefix_snapshot._logs.trace import has_failed, llm_url
from prefix_snapshot._providers.json_values import as_object

KEYS: tuple[str, ...] = ("log",)
_UNTIL_RESPONSE = ("blocked", "dns", "connect", "send", "wait")  # `connect` includes `ssl`
_KEY_HEADERS = ("x-api-key", "api-key", "x-goog-api-key", "authorization")
# Signatures and short-lived tokens change while the account stays the same.
_PASSING = re.compile(r"AWS4-|ya29\.|eyJ|sk-ant-oat|bedrock-api-key-")


def calls(record: Json) -> list[Json] | None:
    entries = as_object(record["log"]).get("entries")
    if not isinstance(entries, list):
        return None
    found = [*map(as_object, entries)]
    # The format promises no order, and Polly.JS sorts by id.
    with suppress(InputError):
        return sorted(found, key=lambda entry: _start(entry) or 0)
    return found


def exchange(call: Json) -> Exchange:
    request, response = as_object(call.get("request")), as_object(call.get("response"))
    if str(request.get("method") or "POST").upper() != "POST":
        raise Skipped(OTHER_ROUTE)
    url = llm_url(str(request.get("url") or ""))
    documents = response_in(_content(response.get("content")))
    if has_failed(response.get("status"), documents):
        raise Skipped(FAILED)
    if not (body := unpacked(_content(request.get("postData")))):
        raise Skipped(NO_BODY)
    timings = [as_object(call.get("timings")).get(phase) for phase in _UNTIL_RESPONSE]
    known = [each for each in timings if isinstance(each, int | float) and 0 <= each < 1e9]
    headers = request.get("headers")
    return Exchange(
        url,
        body,
        header(headers, "anthropic-beta"),
        documents.copy,
        time=_start(call),
        duration=sum(known) / 1000 if known else None,
        partition=_account(headers),
    )


def _start(entry: Json) -> float | None:
    return moment(entry.get("startedDateTime"), "startedDateTime")


def _content(holder: Any) -> bytes:
    text, encoding = as_object(holder).get("text"), as_object(holder).get("encoding")
    is_hex = as_object(holder).get("_isBinary")
    if not (isinstance(text, str) and (is_hex or str(encoding).lower() == "base64")):
        return as_bytes(text)
    try:
        # Polly.JS keeps a list of chunks, which its older releases spell in hex.
        chunks = json.loads(text) if text.startswith("[") else [text]
        return b"".join(map(bytes.fromhex if is_hex else from_base64, chunks))
    except (TypeError, ValueError):
        raise InputError("a body is not in the encoding that it names") from None


def _account(headers: Any) -> str:
    """A label that tells API keys apart, too short to give one away."""
    key = next(filter(None, (header(headers, name) for name in _KEY_HEADERS)), "").removeprefix("Bearer ")
    return f"key {xxh3_64_hexdigest(as_bytes(key))[:6]}" if key and not _PASSING.match(key) else ""
