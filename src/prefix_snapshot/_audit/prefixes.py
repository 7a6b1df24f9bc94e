"""Counts which static prefixes a log used, how often and when."""

from dataclasses import dataclass, field

from msgspec import Struct

from prefix_snapshot._audit.audited_request import AuditedRequest
from prefix_snapshot._audit.settings import AuditSettings
from prefix_snapshot._logs.ordering import LogPosition
from prefix_snapshot._prefix.prefix import Prefix

_MAX_KEPT_AT_FIRST_USE = 200
_OPENING_LENGTH = 50


class PrefixCount(Struct, gc=False):
    model: str
    opening: str
    """The first words of the system text, by which a reader knows the prefix."""
    first: LogPosition
    last: LogPosition
    requests: int = 0
    conversations_opened: int = 0
    stored_as: str | None = None
    """The hash of the stored prefix that guards this one."""


@dataclass(slots=True)
class PrefixTotals:
    """Everything is by hash. The texts of prefixes that the store lacks are kept, to be compared with the store."""

    counts: dict[str, PrefixCount] = field(default_factory=dict)
    _earliest: dict[str, Prefix] = field(default_factory=dict)
    """A live value gives each request a prefix of its own, so only the first few are kept at their first use."""
    _reused: dict[str, Prefix] = field(default_factory=dict)

    def add(self, batch: list[AuditedRequest], settings: AuditSettings) -> None:
        guarded = settings.guarded
        for audited in batch:
            if not (prefix := audited.prefix):
                continue
            if (count := self.counts.get(prefix.hash)) is None:
                opening = _quote_opening(prefix) if settings.config.store_text else ""
                count = self.counts[prefix.hash] = PrefixCount(
                    prefix.model, opening, audited.position, audited.position
                )
                count.stored_as = guarded.find(prefix) if guarded else None
            count.last = audited.position
            count.requests += 1
            count.conversations_opened += audited.request.parent is None
            if guarded and not count.stored_as:
                self._keep_if_early(prefix)
                if audited.prefix_gap is not None:
                    self._reused.setdefault(prefix.hash, prefix)

    def merge(self, later: "PrefixTotals") -> None:
        for digest, other in later.counts.items():
            if (count := self.counts.setdefault(digest, other)) is not other:
                count.last = other.last
                count.requests += other.requests
                count.conversations_opened += other.conversations_opened
        for prefix in later._earliest.values():
            self._keep_if_early(prefix)
        self._reused |= later._reused

    def choose_shown_hash(self, digest: str) -> str:
        """Return the hash under which the store holds a prefix, or else the prefix's own hash."""
        return (digest in self.counts and self.counts[digest].stored_as) or digest

    def find_unguarded(self, digest: str) -> Prefix | None:
        return self._earliest.get(digest) or self._reused.get(digest)

    def _keep_if_early(self, prefix: Prefix) -> None:
        if len(self._earliest) < _MAX_KEPT_AT_FIRST_USE:
            self._earliest.setdefault(prefix.hash, prefix)


def _quote_opening(prefix: Prefix) -> str:
    text = next((entry.text or "" for entry in prefix.blocks if not entry.label.startswith("tool")), "")
    return " ".join(text[:_OPENING_LENGTH].split()) + "…" * (len(text) > _OPENING_LENGTH)
