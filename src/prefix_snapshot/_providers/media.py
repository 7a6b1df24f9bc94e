"""The size of an image or a document, read from its first bytes."""

import binascii
import re
import struct
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

_PAGE = re.compile(rb"/Type\s*/Page\b")
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_DATA_FIELDS = ("data", "bytes", "file_data", "url", "image_url")


class Media(NamedTuple):
    """The defaults stand for what is sent by URL or by id, or has a format that is not read here."""

    kind: Literal["image", "pdf", "text"] = "image"
    width: int = 1024
    height: int = 768
    detail: str = ""
    pages: int = 1
    text: str = ""


def measure_media(name: str, members: Any) -> Media:
    pairs = [*_flatten_fields(members)]
    fields = dict(pairs)
    detail = str(fields.get("detail", ""))
    if ("type", "text") in pairs or ("type", "content") in pairs or "text" in fields:
        return Media("text", text=str(fields.get("data") or fields.get("text") or fields.get("content") or ""))
    data = _decode_base64(next((fields[key] for key in _DATA_FIELDS if isinstance(fields.get(key), str)), ""))
    if data.startswith(b"%PDF"):
        return Media("pdf", pages=len(_PAGE.findall(data)) or 1)
    try:
        if (size := _read_pixel_size(data)) and all(size):
            return Media("image", *size, detail)
        if data and "image" not in name:
            return Media("text", text=data.decode())
    except (struct.error, UnicodeDecodeError):
        pass
    is_image = "image" in name or str(fields.get("mimeType")).startswith("image")
    return Media("image" if is_image else "pdf", detail=detail)


def _flatten_fields(members: Any) -> Iterator[tuple[str, Any]]:
    """Each format nests the same few fields in its own way."""
    for key, value in members.items() if isinstance(members, dict) else ():
        yield from _flatten_fields(value) if isinstance(value, dict) else [(key, value)]


def _decode_base64(source: str) -> bytes:
    if "://" in source[:12]:
        return b""
    try:
        # Google's SDKs use the URL-safe alphabet.
        return binascii.a2b_base64(source.rpartition(",")[2].replace("-", "+").replace("_", "/") + "==")
    except ValueError:
        return b""


def _read_pixel_size(data: bytes) -> tuple[int, int] | None:
    if data.startswith(b"\x89PNG"):
        return struct.unpack_from(">II", data, 16)
    if data.startswith(b"GIF8"):
        return struct.unpack_from("<HH", data, 6)
    if data.startswith(b"WEBPVP8 ", 8):
        width, height = struct.unpack_from("<HH", data, 26)
        return width & 0x3FFF, height & 0x3FFF
    if data.startswith(b"WEBPVP8L", 8):
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    if data.startswith(b"WEBPVP8X", 8):
        return int.from_bytes(data[24:27], "little") + 1, int.from_bytes(data[27:30], "little") + 1
    offset = 2
    while data.startswith(b"\xff\xd8") and data.startswith(b"\xff", offset):
        marker, length, height, width = struct.unpack_from(">xBHxHH", data, offset)
        if marker in _JPEG_FRAMES:
            return width, height
        offset += 2 + length
    return None
