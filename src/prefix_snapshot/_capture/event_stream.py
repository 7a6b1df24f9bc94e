"""Reads a response that may be in AWS's binary event framing, which Bedrock streams use instead of SSE."""

import base64
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from prefix_snapshot._core.exchange import Json, response_documents

_PRELUDE = struct.Struct(">III")  # frame length, headers length, checksum
_CHECKSUM_SIZE = 4


@lru_cache(maxsize=16)
def parse_response_body(content: bytes) -> list[Json]:
    """The result is shared, since a mock gives the same answer again and again."""
    # A frame opens with its length, whose high byte is zero. Text never does.
    if not content.startswith(b"\0"):
        return response_documents(content)
    found: list[Json] = []
    for payload in _payloads(content):
        for event in response_documents(payload):
            with suppress(TypeError, ValueError):
                # InvokeModel wraps the model's own event. Converse does not.
                found += response_documents(base64.b64decode(event["bytes"])) if "bytes" in event else [event]
    return found


def _payloads(content: bytes) -> Iterator[bytes]:
    start = 0
    while start + _PRELUDE.size <= len(content):
        length, headers_length, _ = _PRELUDE.unpack_from(content, start)
        payload_start, end = start + _PRELUDE.size + headers_length, start + length
        if not payload_start < end <= len(content):
            return
        yield content[payload_start : end - _CHECKSUM_SIZE]
        start = end
