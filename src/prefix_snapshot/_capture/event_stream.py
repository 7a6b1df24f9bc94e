"""Parses a response body that is JSON, server-sent events, or the binary event stream that Bedrock uses."""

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
    """Return the JSON documents in a response body.

    Do not modify the result: it is cached and shared, since a mock gives the same answer again and again.
    """
    # A frame opens with its length, whose high byte is zero. Text never does.
    if not content.startswith(b"\0"):
        return response_documents(content)
    documents: list[Json] = []
    for payload in _iter_frame_payloads(content):
        for event in response_documents(payload):
            with suppress(TypeError, ValueError):
                # InvokeModel wraps the model's own event. Converse does not.
                documents += response_documents(base64.b64decode(event["bytes"])) if "bytes" in event else [event]
    return documents


def _iter_frame_payloads(content: bytes) -> Iterator[bytes]:
    """Yield the payload of each frame in an AWS event stream, up to the first incomplete frame."""
    start = 0
    while start + _PRELUDE.size <= len(content):
        length, headers_length, _ = _PRELUDE.unpack_from(content, start)
        payload_start, end = start + _PRELUDE.size + headers_length, start + length
        if not payload_start < end <= len(content):
            return
        yield content[payload_start : end - _CHECKSUM_SIZE]
        start = end
