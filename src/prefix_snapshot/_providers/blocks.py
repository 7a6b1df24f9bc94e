"""The unit of a prompt, and how the wire formats build one."""

import json
from collections.abc import Container, Sequence
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace
from xxhash import xxh3_64_digest, xxh3_64_hexdigest, xxh3_64_intdigest

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers.json_values import as_text, compact_json
from prefix_snapshot._providers.media import Media, measure_media
from prefix_snapshot._text import to_utf8
from prefix_snapshot._text.credentials import drop_secret_fields, to_readable_text
from prefix_snapshot._text.secrets import hide_secrets

BlockKind = Literal["tool", "text", "call", "result", "thinking", "media", "other"]

# Weights are bytes of prose. JSON takes more tokens for its length, and media have a flat size.
_JSON_WEIGHT = 1.35
_BLOCK_WEIGHT = 16
_TOOL_TURN_WEIGHT = 100
MEDIA_WEIGHT = 5000
_NOTHING: tuple[object, ...] = (None, [])

_sorted_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode


class Block(Struct, eq=False, gc=False):
    """One tool, system block or content block. Prompts share blocks, so none is changed once it is in a prompt."""

    role: str
    """system, user or assistant, whatever the format calls them. Empty for a tool."""
    kind: BlockKind
    label: str
    """What the provider sees of the block besides its text, such as `developer text`."""
    text: str
    """The content, without ids and signatures."""
    digest: bytes
    """A hash of all that the cache compares, ids included."""
    fingerprint: int
    """A hash of the content alone, equal in any format and under any id. It is 0 for thinking, which clients drop."""
    weight: int
    """A length that is the same for every model. The hash recipe depends on it."""
    suffix: str = ""
    """The path from the list element to the block."""
    markers: tuple[str, ...] = ()
    """The TTL of each cache marker on the block or inside it."""
    trait: str = ""
    """What makes the block matter beyond its text, such as images, citations, thinking or compaction."""
    ends_message: bool = False
    media: tuple[Media, ...] = ()
    tokens: int = 0
    counted_by: object = None
    """The tokenizer whose estimate `tokens` is."""

    def mark(self, ttl: str) -> None:
        self.markers += _share_ttl(ttl)

    def extended(self, other: "Block") -> "Block":
        """Return a copy with text that the provider adds to the block."""
        digest = xxh3_64_digest(self.digest + other.digest)
        text = f"{self.text}\n{other.text}"
        return replace(self, text=text, digest=digest, weight=self.weight + other.weight, counted_by=None)

    def marked(self, ttl: str) -> "Block":
        return replace(self, markers=(*self.markers, ttl))

    def truncated(self, length: int) -> "Block":
        """Return the first characters of a text block, as a block of their own."""
        return replace(text_block(self.role, self.text[:length]), label=self.label)

    def readable_text(self) -> str:
        """Return the text as diffs and snapshots show it."""
        return to_readable_text(hide_secrets(self.text), self.kind)


Group = tuple[Block, ...]
"""The blocks of one list element: a message, a tool or a system block."""

_ROLES = {"developer": "system", "model": "assistant", "tool": "user", "function": "user"}


@lru_cache(maxsize=64)
def _share_ttl(ttl: str) -> tuple[str]:
    """Return a tuple that blocks share, to save memory."""
    return (ttl,)


@lru_cache(maxsize=256)
def _describe_kind(role: str, kind: BlockKind) -> tuple[str, str, int, float, int]:
    """Return the role's common name, the label, the hash seed, and the weights of one byte and of the framing."""
    label = f"{role} {kind}".lstrip()
    density = 1 if kind in ("text", "thinking") else _JSON_WEIGHT
    framing = _TOOL_TURN_WEIGHT if kind in ("call", "result") else _BLOCK_WEIGHT
    return _ROLES.get(role, role), label, xxh3_64_intdigest(to_utf8(f"{label}\0")), density, framing


@lru_cache(maxsize=256)
def _suffix(field: str, index: int | None) -> str:
    return f".{field}" if index is None else f".{field}[{index}]"


def set_paths(parts: list[Block], field: str, content: Any) -> list[Block]:
    """Give each block of a message's content its path within the message, and return the blocks."""
    for index, part in enumerate(parts):
        part.suffix = _suffix(field, index if type(content) is list else None)
    return parts


def make_block(role: str, kind: BlockKind, text: str, ids: Any = "", gist: str | None = None, weight: int = 0) -> Block:
    """Return a new block.

    `ids` count for the cache but not for a snapshot. `gist` replaces the text in the fingerprint.
    """
    role, label, seed, density, framing = _describe_kind(role, kind)
    data = to_utf8(text)
    digest = xxh3_64_digest(data, seed if ids == "" else xxh3_64_intdigest(to_utf8(f"{label}\0{ids}")))
    weight = (weight or int(len(data) * density)) + framing
    if kind == "thinking":
        return Block(role, kind, label, text, digest, 0, weight, trait=kind)
    fingerprint = xxh3_64_intdigest(data.strip() if gist is None else to_utf8(gist), role == "assistant") or 1
    return Block(role, kind, label, text, digest, fingerprint, weight)


def text_block(role: str, text: Any, extras: Json | None = None) -> Block:
    text = text if isinstance(text, str) else compact_json(text)
    return (
        make_block(role, "text", with_extras(text, extras), gist=text.strip())
        if extras
        else make_block(role, "text", text)
    )


def make_tool_block(definition: Any) -> Block:
    if isinstance(definition, dict):
        definition = envelope(drop_secret_fields(definition), ("cache_control",))
    return make_block("", "tool", compact_json(definition))


def call_block(role: str, name: Any, arguments: Any, ids: Any = "", extras: Json | None = None) -> Block:
    text = f"{name} {as_text(arguments)}"
    # With one object of one member, there is no order to ignore.
    has_order = isinstance(arguments, str) or text.count("{") + text.count(',"') > 1
    return make_block(
        role, "call", with_extras(text, extras), ids, f"{name} {_sort_arguments(arguments)}" if has_order else text
    )


def result_block(role: str, parts: Sequence[Block], ids: Any, extras: Json | None = None) -> Block:
    """One block for a tool result, whatever it holds."""
    text = "\n\n".join([part.text for part in parts])
    weight = sum([part.weight for part in parts])
    result = make_block(role, "result", with_extras(text, extras), (ids, len(parts)), text, weight)
    for part in parts:
        result.markers += part.markers
        result.media += part.media
        result.trait = result.trait or part.trait
    return result


def media_block(role: str, name: str, members: Any, weight: int = MEDIA_WEIGHT) -> Block:
    data = to_utf8(_sorted_compact(members))
    media = make_block(role, "media", f"{name}, {len(data):,} bytes, xxh3 {xxh3_64_hexdigest(data)}", weight=weight)
    media.trait = "images" if "image" in name else ""
    media.media = (measure_media(name, members),)
    return media


def other_block(role: str, members: Any, kind: BlockKind = "other") -> Block:
    """A block of a type that has no reader. It is content like any other."""
    if not isinstance(members, dict):
        return make_block(role, kind, compact_json(members))
    ids = {key: value for key, value in members.items() if key in ("id", "signature") or key.endswith("_id")}
    return make_block(role, kind, compact_json(envelope(members, ids)), sorted(ids.items()))


def envelope(members: Json, without: Container[str] = ()) -> Json:
    """Return the members that are not empty, sorted.

    Values keep their own order, because key order in a schema counts.
    """
    return {key: members[key] for key in sorted(members) if key not in without and members[key] not in _NOTHING}


def with_extras(text: str, extras: Json | None) -> str:
    return f"{text}\n{compact_json(extras)}" if extras else text


def _sort_arguments(arguments: Any) -> str:
    try:
        return _sorted_compact(json.loads(arguments or "{}") if isinstance(arguments, str) else arguments)
    except ValueError:
        return as_text(arguments)
