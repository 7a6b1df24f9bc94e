"""Reads a VCR cassette, in YAML or JSON."""

import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any

from prefix_snapshot._core.errors import InputError, require_extra
from prefix_snapshot._core.exchange import Exchange, Json, public_url, response_documents
from prefix_snapshot._providers.blocks import as_object
from prefix_snapshot._providers.decoding import NESTING_LIMIT
from prefix_snapshot._text import encoded
from prefix_snapshot._traces.headers import header

SIZE_LIMIT = 256 << 20
_OTHER_METHODS = {"GET", "HEAD", "PUT", "PATCH", "DELETE", "OPTIONS"}
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def read_cassette(file: IO[bytes], path: str, on_progress: Callable[[int], None]) -> Iterator[Exchange]:
    content = file.read(SIZE_LIMIT + 1)
    if len(content) > SIZE_LIMIT:
        raise InputError(f"{path}: the cassette is over the limit of {SIZE_LIMIT >> 20} MiB")
    try:
        interactions = as_object(_document(content, path)).get("interactions")
        if not isinstance(interactions, list):
            raise InputError(f'{path}:1: not a VCR cassette, since it has no list of "interactions"')
        exchanges = _exchanges(interactions)
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"{path}: nested deeper than the limit of {NESTING_LIMIT} levels") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: cannot read the cassette: {error}") from None
    on_progress(len(content))
    return iter(exchanges)


def _document(content: bytes, path: str) -> Any:
    if content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        return json.loads(content)
    require_extra("yaml", "cassettes", "A YAML cassette")
    from prefix_snapshot._traces.safe_yaml import load

    return load(content, path, SIZE_LIMIT)


def _exchanges(interactions: list[Any]) -> list[Exchange]:
    exchanges: list[Exchange] = []
    for interaction in map(as_object, interactions):
        request, response = as_object(interaction.get("request")), as_object(interaction.get("response"))
        if str(request.get("method")).upper() in _OTHER_METHODS or not request.get("uri"):
            continue
        headers, body = request.get("headers"), _content(request)
        is_retry = header(headers, "x-stainless-retry-count") not in ("", "0")
        if is_retry and exchanges and exchanges[-1].body == body:
            exchanges.pop()
        documents = partial(response_documents, _content(response))
        exchanges.append(Exchange(public_url(str(request["uri"])), body, header(headers, "anthropic-beta"), documents))
    return exchanges


def _content(message: Json) -> bytes:
    """`content` is the spelling of vcrpy's older httpx support, and `parsed_body` that of pydantic-ai's serializer."""
    if "parsed_body" in message:
        return json.dumps(message["parsed_body"], default=str).encode()
    body = message.get("body", message.get("content"))
    body = body.get("string") if isinstance(body, dict) else body
    if not isinstance(body, bytes):
        return encoded(body) if isinstance(body, str) else b""
    # vcrpy keeps the header even where it stored the body decoded.
    with suppress(zlib.error):
        return zlib.decompressobj(_GZIP_OR_ZLIB).decompress(body, SIZE_LIMIT)
    return body
