"""Reads HAR 1.2, as browsers, mitmproxy and Polly.JS write it."""

import json
import re
from contextlib import suppress
from typing import Any

from xxhash import xxh3_64_hexdigest

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs.bodies import as_bytes, decompress, from_base64, read_response
from prefix_snapshot._logs.headers import find_header, has_affinity_header
from prefix_snapshot._logs.skipped import FAILED, NO_BODY, OTHER_ROUTE, Skipped
from prefix_snapshot._logs.times import parse_time
from prefix_snapshot._logs.trace import has_failed, parse_llm_url
from prefix_snapshot._providers.json_values import as_object

KEYS: tuple[str, ...] = ("log",)
_UNTIL_RESPONSE = ("blocked", "dns", "connect", "send", "wait")  # `connect` includes `ssl`
_KEY_HEADERS = ("x-api-key", "api-key", "x-goog-api-key", "authorization")
# Signatures and short-lived tokens change while the account stays the same.
_SHORT_LIVED_KEY = re.compile(r"AWS4-|ya29\.|eyJ|sk-ant-oat|bedrock-api-key-")


def split_calls(record: Json) -> list[Json] | None:
    entries = as_object(record["log"]).get("entries")
    if not isinstance(entries, list):
        return None
    objects = [*map(as_object, entries)]
    # The format promises no order, and Polly.JS sorts by id.
    with suppress(InputError):
        return sorted(objects, key=lambda entry: _read_start(entry) or 0)
    return objects


def read_call(call: Json) -> Exchange:
    request, response = as_object(call.get("request")), as_object(call.get("response"))
    if str(request.get("method") or "POST").upper() != "POST":
        raise Skipped(OTHER_ROUTE)
    url = parse_llm_url(str(request.get("url") or ""))
    documents = read_response(_read_body(response.get("content")))
    if has_failed(response.get("status"), documents):
        raise Skipped(FAILED)
    if not (body := decompress(_read_body(request.get("postData")))):
        raise Skipped(NO_BODY)
    timings = [as_object(call.get("timings")).get(phase) for phase in _UNTIL_RESPONSE]
    known = [
        milliseconds for milliseconds in timings if isinstance(milliseconds, int | float) and 0 <= milliseconds < 1e9
    ]
    headers = request.get("headers")
    return Exchange(
        url,
        body,
        find_header(headers, "anthropic-beta"),
        documents.copy,
        time=_read_start(call),
        duration=sum(known) / 1000 if known else None,
        partition=_label_account(headers),
        has_affinity_header=has_affinity_header(headers),
    )


def _read_start(entry: Json) -> float | None:
    return parse_time(entry.get("startedDateTime"), "startedDateTime")


def _read_body(holder: Any) -> bytes:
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


def _label_account(headers: Any) -> str:
    """Return a label that tells API keys apart, and is too short to give a key away."""
    key = next(filter(None, (find_header(headers, name) for name in _KEY_HEADERS)), "").removeprefix("Bearer ")
    return f"key {xxh3_64_hexdigest(as_bytes(key))[:6]}" if key and not _SHORT_LIVED_KEY.match(key) else ""
