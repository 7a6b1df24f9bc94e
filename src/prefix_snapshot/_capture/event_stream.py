"""Reads a response that may be in AWS's binary event framing, which Bedrock streams use instead of SSE."""

import base64
import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from prefix_snapshot._exchange import Json, response_documents

_PRELUDE = struct.Struct(">III")  # frame length, headers length, checksum
_CHECKSUM_SIZE = 4
_EVENT_TYPE = re.compile(rb":event-type\x07\x00(.)", re.DOTALL)


def documents(content: bytes) -> list[Json]:
    # A frame opens with its length, whose high byte is zero. Text never does.
    if not content.startswith(b"\0"):
        return response_documents(content)
    found: list[Json] = []
    for event_type, payload in _events(content):
        for event in response_documents(payload):
            if event_type == "chunk":  # the model's own event, wrapped
                with suppress(KeyError, TypeError, ValueError):
                    found += response_documents(base64.b64decode(event["bytes"]))
            else:
                found.append({event_type: event})
    return found


def _events(content: bytes) -> Iterator[tuple[str, bytes]]:
    start = 0
    while start + _PRELUDE.size <= len(content):
        length, headers_length, _ = _PRELUDE.unpack_from(content, start)
        payload_start, end = start + _PRELUDE.size + headers_length, start + length
        if not payload_start < end <= len(content):
            return
        if header := _EVENT_TYPE.search(content, start, payload_start):
            event_type = content[header.end() : header.end() + ord(header[1])]
            yield event_type.decode(errors="replace"), content[payload_start : end - _CHECKSUM_SIZE]
        start = end
