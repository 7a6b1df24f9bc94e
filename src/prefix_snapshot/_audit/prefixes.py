"""Counts which static prefixes a log used, how often and when."""

from collections.abc import Container
from dataclasses import dataclass, field
from math import inf

from msgspec import Struct

from prefix_snapshot._audit.audited_request import AuditedRequest
from prefix_snapshot._audit.bill_parts import IDLE, NEVER_READ
from prefix_snapshot._audit.settings import AuditSettings
from prefix_snapshot._core.counts import Counts
from prefix_snapshot._logs.ordering import LogPosition
from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._report.audit.model import NEW_TEXT

_MAX_KEPT_AT_FIRST_USE = 200
_MAX_LISTED = 1000
"""Past this many prefixes, those of a single conversation are only counted. A clock gives each request its own."""
_OPENING_LENGTH = 50


class PrefixCount(Struct, gc=False):
    model: str
    opening: str
    """The first words of the system text, by which a reader knows the prefix."""
    first: LogPosition
    last: LogPosition
    requests: int = 0
    conversations_opened: int = 0
    cold_starts: int = 0
    cold_tokens: int = 0
    """The conversations that began with the prefix unused within the horizon, and the prefix's tokens in them."""
    stored_as: str | None = None
    """The hash of the stored prefix that guards this one."""


class PrefixSums(Counts):
    prefixes: int = 0
    used_once: int = 0
    cold_tokens: int = 0
    idle_tokens: int = 0
    never_read_tokens: int = 0

    def count(self, prefix: PrefixCount) -> None:
        self.prefixes += 1
        self.used_once += prefix.requests == prefix.conversations_opened == 1
        self.cold_tokens += prefix.cold_tokens
        self.idle_tokens += prefix.cold_tokens - prefix.cold_tokens // max(prefix.cold_starts, 1)
        self.never_read_tokens += prefix.cold_tokens * (prefix.requests == 1)

    @property
    def cold_shares(self) -> dict[str, float]:
        idle, never_read = (tokens / max(self.cold_tokens, 1) for tokens in (self.idle_tokens, self.never_read_tokens))
        return {IDLE: idle, NEVER_READ: never_read, NEW_TEXT: 1 - idle - never_read}


@dataclass(slots=True)
class PrefixTotals:
    """Everything is by hash. The texts of prefixes that the store lacks are kept, to be compared with the store."""

    counts: dict[str, PrefixCount] = field(default_factory=dict)
    unlisted: PrefixSums = field(default_factory=PrefixSums)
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
            if audited.prefix_gap is None and audited.request.parent is None:
                count.cold_starts += 1
                count.cold_tokens += audited.request.shared_prompt.tokens_before(audited.request.static.end)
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
                count.cold_starts += other.cold_starts
                count.cold_tokens += other.cold_tokens
        self.unlisted.add(later.unlisted)
        for prefix in later._earliest.values():
            self._keep_if_early(prefix)
        self._reused |= later._reused

    def unlist_rare(self, unused_since: float = inf, needed: Container[str] = ()) -> None:
        if len(self.counts) + self.unlisted.prefixes <= _MAX_LISTED:
            return
        for digest, count in [*self.counts.items()]:
            is_rare = count.conversations_opened <= 1 and not count.stored_as and digest not in needed
            if is_rare and count.last.time < unused_since:
                self.unlisted.count(self.counts.pop(digest))
                self._reused.pop(digest, None)

    def add_up(self) -> PrefixSums:
        sums = PrefixSums()
        sums.add(self.unlisted)
        for count in self.counts.values():
            sums.count(count)
        return sums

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
