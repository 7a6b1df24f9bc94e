"""Requests and replies as they cross the network, whichever HTTP library carries them."""

import base64
import json
import struct
import zlib
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

from prefix_snapshot._core.exchange import Json, public_url

STAND_IN_HEADER = "x-prefix-snapshot"


class HttpCall(NamedTuple):
    """A request without its body, which is only read from calls that concern the stand-in."""

    method: str
    url: str
    """Without credentials or query."""
    headers: Mapping[str, str]
    """By lower-case name."""
    asks_for_events: bool = False
    """Whether the query has Google's `alt=sse`."""


class HttpReply(NamedTuple):
    status: int
    content_type: str
    body: bytes

    @property
    def headers(self) -> dict[str, str]:
        return {"content-type": self.content_type, "content-length": str(len(self.body)), STAND_IN_HEADER: "stand-in"}

    def to_bytes(self) -> bytes:
        """Return the reply as a server would send it before it closes the connection."""
        fields = [f"{name}: {value}" for name, value in self.headers.items()]
        head = [f"HTTP/1.1 {self.status} {HTTPStatus(self.status).phrase}", *fields, "connection: close"]
        return "\r\n".join([*head, "", ""]).encode() + self.body


def describe_call(method: str, url: str, headers: Iterable[tuple[str, str]]) -> HttpCall:
    named: dict[str, str] = {}
    for name, value in headers:
        # A header that comes twice is one list.
        named[name.lower()] = ",".join(filter(None, [named.get(name.lower()), value]))
    return HttpCall(method.upper(), public_url(url), named, "alt=sse" in urlsplit(url).query.split("&"))


def json_reply(document: Json | list[Json], status: int = 200) -> HttpReply:
    return HttpReply(status, "application/json", json.dumps(document).encode())


def bad_request(message: str) -> HttpReply:
    # The Anthropic, OpenAI and Google clients read `error`; botocore reads `message`.
    error = {"type": "invalid_request_error", "message": message}
    return json_reply({"type": "error", "error": error, "message": message}, 400)


def event_stream(events: Iterable[Json]) -> HttpReply:
    """Server-sent events, named by their `type` if they have one. `[DONE]` ends those of Chat Completions."""
    events = list(events)
    frames = []
    for event in events:
        name = f"event: {event['type']}\n" if "type" in event else ""
        frames.append(f"{name}data: {json.dumps(event)}\n\n")
    ending = "data: [DONE]\n\n" if "choices" in events[-1] else ""
    return HttpReply(200, "text/event-stream", "".join([*frames, ending]).encode())


def json_array(events: Iterable[Json]) -> HttpReply:
    """Gemini's stream, for a client that does not ask for server-sent events."""
    return json_reply([*events])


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
