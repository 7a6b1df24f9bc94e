"""Requests and replies as they cross the network, whichever HTTP library carries them."""

import base64
import json
import struct
import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from prefix_snapshot._core.exchange import Json

STAND_IN_HEADER = "x-prefix-snapshot"


class HttpCall(NamedTuple):
    """A request without its body, which is only read from calls that concern the stand-in."""

    method: str
    url: str
    """Without credentials or query."""
    headers: Mapping[str, str]
    """By lower-case name."""


class HttpReply(NamedTuple):
    status: int
    content_type: str
    body: bytes

    @property
    def headers(self) -> dict[str, str]:
        return {"content-type": self.content_type, "content-length": str(len(self.body)), STAND_IN_HEADER: "stand-in"}


def json_reply(document: Json, status: int = 200) -> HttpReply:
    return HttpReply(status, "application/json", json.dumps(document).encode())


def bad_request(message: str) -> HttpReply:
    # The Anthropic, OpenAI and Google clients read `error`; botocore reads `message`.
    error = {"type": "invalid_request_error", "message": message}
    return json_reply({"type": "error", "error": error, "message": message}, 400)


def event_stream(events: Iterable[Json]) -> HttpReply:
    """Server-sent events. Chat Completions chunks have no `type`: they go unnamed, and `[DONE]` ends them."""
    events = list(events)
    if "type" in events[0]:
        frames = [f"event: {event['type']}\ndata: {json.dumps(event)}" for event in events]
    else:
        frames = [*(f"data: {json.dumps(event)}" for event in events), "data: [DONE]"]
    return HttpReply(200, "text/event-stream", "".join(f"{frame}\n\n" for frame in frames).encode())


def aws_event_stream(events: Iterable[Json]) -> HttpReply:
    """Bedrock's binary framing of the same events."""
    string_type = 7
    headers = b"".join(
        struct.pack(f"!B{len(name)}sBH{len(value)}s", len(name), name, string_type, len(value), value)
        for name, value in [(b":message-type", b"event"), (b":event-type", b"chunk")]
    )
    frames = []
    for event in events:
        payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
        # The total counts both lengths and both checksums, at four bytes each.
        lengths = struct.pack("!II", 16 + len(headers) + len(payload), len(headers))
        frames.append(_with_checksum(_with_checksum(lengths) + headers + payload))
    return HttpReply(200, "application/vnd.amazon.eventstream", b"".join(frames))


def _with_checksum(data: bytes) -> bytes:
    return data + struct.pack("!I", zlib.crc32(data))
