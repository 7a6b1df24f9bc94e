"""A static prefix or a lead-in, in the form in which the store holds it and runs compare it."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from xxhash import xxh3_64_hexdigest

from prefix_snapshot._providers.json_values import compact_json
from prefix_snapshot._text import to_utf8

PrefixKind = Literal["static", "lead-in"]
SETTING = "setting "
"""A setting's label is this, followed by the setting's name."""
MASKED = "<masked>"
FILLED_IN = "<filled in>"
"""Stands for words that no file of the project spells out, in a text of which only the others are stored."""
LOCAL_PLACEHOLDER = re.compile(r"<local:[a-z_]+>")
PLACEHOLDER = re.compile(rf"{LOCAL_PLACEHOLDER.pattern}|{MASKED}")


class LocalValue(NamedTuple):
    """A part of a text that is another on another machine or day."""

    start: int
    end: int
    kind: str
    """Such as `home` or `date`."""
    placeholder: str


@dataclass(slots=True, frozen=True)
class PrefixEntry:
    """A block or a setting."""

    label: str
    digest: str
    markers: tuple[str, ...] = ()
    text: str | None = field(default=None, compare=False)
    """With masks and placeholders. None if the store holds digests only."""

    # These fields come from a request, and are not stored.
    path: str = field(default="", compare=False)
    tokens: int = field(default=0, compare=False)
    literal: str = field(default="", compare=False)
    """The text with masks, but with its local values written out."""
    local_values: tuple[LocalValue, ...] = field(default=(), compare=False)
    """Where those values are in `literal`."""


@dataclass(slots=True, frozen=True)
class Prefix:
    kind: PrefixKind
    model: str
    entries: tuple[PrefixEntry, ...]
    approximate: bool = False
    """Whether its markers or its model are unknown, because a fake or a watched function got it, and no SDK."""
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
        """Return a key that is equal for prefixes that differ only in their markers."""
        return (self.model, *(entry.label + entry.digest for entry in self.entries))

    @property
    def has_text(self) -> bool:
        return all(entry.text is not None for entry in self.entries)

    def without_text(self) -> "Prefix":
        return replace(self, entries=tuple(replace(entry, text=None) for entry in self.entries))


def text_digest(text: str) -> str:
    return xxh3_64_hexdigest(to_utf8(text))
