"""Which static prefixes a log used, how often and when."""

from dataclasses import dataclass, field

from msgspec import Struct

from prefix_snapshot._audit.merging import LogPosition
from prefix_snapshot._prefix.recipe import Prefix

_KEPT_AT_FIRST_USE = 200
_OPENING = 50


class Use(Struct, gc=False):
    model: str
    opening: str
    first: LogPosition
    last: LogPosition
    requests: int = 0
    opened: int = 0
    """How many conversations began with it."""
    stored_as: str | None = None
    """The hash of the stored prefix that guards it."""


def opening_of(prefix: Prefix) -> str:
    """The first words of its system text, by which a reader knows it."""
    text = next((entry.text or "" for entry in prefix.blocks if not entry.label.startswith("tool")), "")
    return " ".join(text[:_OPENING].split()) + "…" * (len(text) > _OPENING)


@dataclass(slots=True)
class Prefixes:
    """All by hash. Where a live value gives each request a prefix of its own, few keep their text."""

    uses: dict[str, Use] = field(default_factory=dict)
    earliest: dict[str, Prefix] = field(default_factory=dict)
    repeated: dict[str, Prefix] = field(default_factory=dict)
    """These two hold unguarded ones only."""

    def keep_text(self, prefix: Prefix, *, is_repeated: bool) -> None:
        if is_repeated:
            self.repeated[prefix.hash] = prefix
        if len(self.earliest) < _KEPT_AT_FIRST_USE:
            self.earliest.setdefault(prefix.hash, prefix)

    def shown_hash(self, digest: str) -> str:
        """The store's, where that differs."""
        return (digest in self.uses and self.uses[digest].stored_as) or digest

    def text_of(self, digest: str) -> Prefix | None:
        return self.earliest.get(digest) or self.repeated.get(digest)

    def add(self, later: "Prefixes") -> None:
        for digest, other in later.uses.items():
            if (use := self.uses.setdefault(digest, other)) is not other:
                use.last = other.last
                use.requests += other.requests
                use.opened += other.opened
        for prefix in later.earliest.values():
            self.keep_text(prefix, is_repeated=False)
        self.repeated |= later.repeated
