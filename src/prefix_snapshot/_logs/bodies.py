"""HTTP bodies as recorders keep them: as text, base64 or bytes, perhaps still compressed."""

import base64
import zlib
from contextlib import suppress
from typing import Any

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Json
from prefix_snapshot._text import to_utf8

BODY_LIMIT = 64 << 20
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def as_bytes(body: Any) -> bytes:
    return body if isinstance(body, bytes) else to_utf8(body) if isinstance(body, str) else b""


def from_base64(text: Any) -> bytes:
    try:
        return base64.b64decode(as_bytes(text))
    except ValueError:
        raise InputError("a body is said to be base64, but is not") from None


def decompress(body: bytes) -> bytes:
    """Unpack a gzip or zlib body. `Content-Encoding` is no guide: recorders keep it when they unpack a body."""
    with suppress(zlib.error):
        body = zlib.decompressobj(_GZIP_OR_ZLIB).decompress(body, BODY_LIMIT + 1) or body
    if len(body) > BODY_LIMIT:
        raise InputError(f"a body is over the limit of {BODY_LIMIT >> 20} MiB")
    return body


def read_response(body: bytes) -> list[Json]:
    # Imported late, because importing `_capture` loads all the SDK patches.
    from prefix_snapshot._capture.event_stream import parse_response_body

    return parse_response_body(decompress(body))
