"""The traffic profile: the shape of production's requests for each stored prefix, with no text and no ids."""

import json
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from prefix_snapshot._core.errors import InputError

FILE_NAME = "traffic.json"
FORMAT = 1
MAX_BYTES = 200_000
_SAVE_AGAIN = "Restore it from git, or write it again with `prefix-snapshot audit LOGS --snapshots DIR --save-traffic`"

_Amount = Annotated[float, Meta(ge=0, le=1e15)]


class RequestGroup(Struct, frozen=True, array_like=True):
    """Requests that the cache treats alike. All fields but the first are means."""

    requests: _Amount
    turn_gap: _Amount | None
    """Seconds since the conversation's last request. None for the first."""
    prefix_gap: _Amount | None
    """Seconds since any conversation sent the static prefix. None if none did lately."""
    history_tokens: _Amount
    """The tokens behind the static prefix that the last request had too."""
    new_tokens: _Amount


class PrefixTraffic(Struct, frozen=True):
    scale: Annotated[float, Meta(gt=0, le=100)]
    """The billed tokens for each token that we estimate."""
    groups: list[RequestGroup]


class TrafficProfile(Struct, frozen=True):
    until: date
    """The day of the log's last request."""
    seconds: Annotated[float, Meta(ge=1, le=1e15)]
    """From the log's first request to its last."""
    prefixes: Mapping[str, PrefixTraffic]
    """By the name in the store."""


class _Versioned(Struct):
    format: int


def read_profile(store_folder: Path) -> TrafficProfile | None:
    path = store_folder / FILE_NAME
    try:
        return parse_profile(path.read_bytes(), str(path)) if path.exists() else None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def parse_profile(content: bytes, location: str) -> TrafficProfile:
    try:
        text = content.decode("utf-8-sig")
        if (number := msgspec.json.decode(text, type=_Versioned).format) <= FORMAT:
            return msgspec.json.decode(text, type=TrafficProfile)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"cannot read the traffic profile {location}: {error}. {_SAVE_AGAIN}") from None
    raise InputError(f"the traffic profile {location} has format {number}. Upgrade pytest-prefix-snapshot to read it")


def render_profile(profile: TrafficProfile) -> str:
    """Return the file, with one line for each prefix."""
    head = f'{{"format": {FORMAT}, "until": "{profile.until}", "seconds": {profile.seconds}, "prefixes": {{'
    lines = [
        f"{json.dumps(name)}: {msgspec.json.encode(traffic).decode()}"
        for name, traffic in sorted(profile.prefixes.items())
    ]
    return "\n".join([head, ",\n".join(lines), "}}\n"])
