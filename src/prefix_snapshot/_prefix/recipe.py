"""The hash recipe: a static prefix or a lead-in in the form that is the same in every run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from xxhash import xxh3_64_digest, xxh3_64_hexdigest

from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.json_values import compact_json
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._text import to_utf8
from prefix_snapshot._text.credentials import to_readable_text
from prefix_snapshot._text.live_values import replace_live_values, replace_reply_ids

PrefixKind = Literal["static", "lead-in"]
SETTING = "setting "
_MASKED = "<masked>"
# A mock that was formatted into a prompt shows its address. Production has no mocks.
_MOCK_ID = re.compile(r"(<\w*Mock (?:\w+='[^']*' ){0,2}id=')\d+")
_REMEMBERED = 512


@dataclass(slots=True, frozen=True)
class PrefixEntry:
    """A block or a setting."""

    label: str
    digest: str
    markers: tuple[str, ...] = ()
    text: str | None = field(default=None, compare=False)
    """None if the store holds hashes only."""
    path: str = field(default="", compare=False)
    tokens: int = field(default=0, compare=False)
    """These two come from a request, and are not stored."""


@dataclass(slots=True, frozen=True)
class Prefix:
    kind: PrefixKind
    model: str
    entries: tuple[PrefixEntry, ...]
    approximate: bool = False
    """Seen above the wire, so its markers or its model are not known."""
    hash: str = field(init=False)

    def __post_init__(self) -> None:
        outline = [self.kind, self.model, *([entry.label, entry.digest, entry.markers] for entry in self.entries)]
        outline += ["approximate"] if self.approximate else []
        object.__setattr__(self, "hash", text_digest(compact_json(outline)))

    @property
    def blocks(self) -> list[PrefixEntry]:
        return [entry for entry in self.entries if not entry.label.startswith(SETTING)]

    @property
    def settings(self) -> dict[str, PrefixEntry]:
        return {entry.label.removeprefix(SETTING): entry for entry in self.entries if entry.label.startswith(SETTING)}

    @property
    def content(self) -> tuple[str, ...]:
        """Equal for prefixes that differ only in their markers."""
        return (self.model, *(entry.label + entry.digest for entry in self.entries))


def text_digest(text: str) -> str:
    return xxh3_64_hexdigest(to_utf8(text))


class Part(NamedTuple):
    """What is stored of a block that is not stored whole."""

    label: str
    text: str
    digest: bytes
    markers: tuple[str, ...] = ()
    kind: str = "text"


def part_of(block: Block | Part, text: str, markers: tuple[str, ...] = ()) -> Part:
    return Part(block.label, text, xxh3_64_digest(to_utf8(f"{block.label}\n{text}")), markers)


def _list_stored_settings(prompt: Prompt) -> list[tuple[str, str]]:
    return sorted((name, setting.value) for name, setting in prompt.settings.items() if setting.in_snapshot)


class Recipe:
    """Remembers its results, since most tests of a suite send the same few prefixes."""

    def __init__(self, masks: Sequence[re.Pattern[str]] = ()) -> None:
        self._masks = masks
        self._texts: dict[bytes, tuple[str, str]] = {}
        self._turns: dict[bytes, str] = {}
        self._steadied: dict[bytes, str | None] = {}
        self._prefixes: dict[object, Prefix] = {}

    def static(self, request: SimulatedRequest) -> Prefix | None:
        """None if the request is not cached."""
        prompt, static = request.prompt, request.static
        if not static.key:
            return None
        settings = _list_stored_settings(prompt) if prompt.settings else []
        markers = [(end, prompt.blocks[end - 1].markers) for end in prompt.marker_positions if end <= static.end]
        key = (prompt.model, prompt.approximate, static.key, *settings, *markers)
        if prefix := self._prefixes.get(key):
            return prefix
        entries = self._entries(prompt, static.blocks(prompt), 0)
        for name, value in settings:
            text, digest = self._stored(value, "setting")
            entries.append(PrefixEntry(SETTING + name, digest, (), text, name))
        self._remember(key, Prefix("static", self.masked(prompt.model), tuple(entries), prompt.approximate))
        return self._prefixes[key]

    def lead_in(self, prompt: Prompt, blocks: Sequence[Block | Part]) -> Prefix:
        key = tuple((block.digest, block.markers) for block in blocks)
        if key not in self._prefixes:
            self._remember(key, Prefix("lead-in", "", tuple(self._entries(prompt, blocks, prompt.messages_start))))
        return self._prefixes[key]

    def turn(self, block: Block | Part) -> str:
        if block.digest not in self._turns:
            text = self.masked(to_readable_text(block.text, block.kind))
            scrubbed = text if block.kind == "media" else self._steady(text)
            self._turns[block.digest] = text_digest(f"{block.label}\n{scrubbed}")
        return self._turns[block.digest]

    def steadied(self, block: Block | Part) -> Block | Part:
        """A lead-in's block with a placeholder for each live value."""
        if block.digest not in self._steadied:
            text = self.masked(to_readable_text(block.text, block.kind))
            steady = text if block.kind == "media" else self._steady(text)
            self._steadied[block.digest] = None if steady == text else steady
        changed = self._steadied[block.digest]
        return block if changed is None else part_of(block, changed, block.markers)

    def masked(self, text: str) -> str:
        for mask in self._masks:
            text = mask.sub(_MASKED, text)
        return _MOCK_ID.sub(rf"\1{_MASKED}", text) if "Mock " in text else text

    def _steady(self, text: str) -> str:
        return replace_live_values(replace_reply_ids(text))

    def _entries(self, prompt: Prompt, blocks: Sequence[Block | Part], start: int) -> list[PrefixEntry]:
        entries = []
        for index, block in enumerate(blocks, start):
            if block.digest not in self._texts:
                self._texts[block.digest] = self._stored(block.text, block.kind)
            text, digest = self._texts[block.digest]
            tokens = prompt.tokens_before(index + 1) - prompt.tokens_before(index)
            entries.append(PrefixEntry(block.label, digest, block.markers, text, prompt.path(index), tokens))
        return entries

    def _stored(self, text: str, kind: str) -> tuple[str, str]:
        """The text to show, and the hash."""
        shown = self.masked(to_readable_text(text, kind))
        return shown, text_digest(shown)

    def _remember(self, key: object, prefix: Prefix) -> None:
        if len(self._prefixes) > _REMEMBERED:
            self._prefixes.clear()
            self._texts.clear()
            self._steadied.clear()
        self._prefixes[key] = prefix
