"""Cache entries in time: when each can be read, for how long, and by whom."""

from math import inf
from typing import Literal

from msgspec import Struct

MissCause = Literal["concurrent", "expired", "partitioned"]


class RequestTiming(Struct, frozen=True, gc=False):
    """When a request was sent, and which of the provider's separate caches served it."""

    start: float = 0.0
    ready: float = -inf
    """From when the entries that the request writes can be read."""
    partition: str = ""
    is_logged: bool = False
    """False if the request came without a time. `start` is then that of the request before it."""


class CacheEntry(Struct, gc=False):
    partition: str
    ready: float
    used: float
    lifetime: float


class CacheEntries:
    """The entries by key. An entry that was last used more than `horizon` seconds ago counts as unknown."""

    def __init__(self, horizon: float) -> None:
        self._horizon = horizon
        self._latest: dict[int, CacheEntry] = {}
        self._displaced: dict[tuple[int, str], CacheEntry] = {}
        """By key and partition: the entries whose key another partition has used since."""

    def knows(self, key: int, now: RequestTiming) -> bool:
        """Whether some partition has or had an entry."""
        entry = self._latest.get(key)
        return entry is not None and now.start - entry.used <= self._horizon

    def _find_in_partition(self, key: int, now: RequestTiming) -> CacheEntry | None:
        entry = self._latest.get(key)
        if entry is None or entry.partition == now.partition:
            return entry
        return self._displaced.get((key, now.partition))

    def find_readable(self, key: int, now: RequestTiming) -> CacheEntry | None:
        entry = self._find_in_partition(key, now)
        return entry if entry and entry.ready <= now.start and self._is_live(entry, now) else None

    def find_obstacle(self, key: int, now: RequestTiming) -> tuple[MissCause, CacheEntry] | None:
        """Return why a known entry cannot be read, or None if there is more than one reason."""
        own, latest = self._find_in_partition(key, now), self._latest[key]
        if own and now.start - own.used <= self._horizon:
            return "concurrent" if self._is_live(own, now) else "expired", own
        return ("partitioned", latest) if self._is_live(latest, now) else None

    def use(self, key: int, now: RequestTiming, lifetime: float, *, prolong: bool = False) -> None:
        """Renew an entry, or write it. A live one keeps its lifetime, unless it is to be prolonged."""
        latest = self._latest.get(key)
        entry = latest
        if latest and latest.partition != now.partition:
            self._displaced[key, latest.partition] = latest
            entry = self._displaced.pop((key, now.partition), None)
        if entry is None or not self._is_live(entry, now):
            entry = CacheEntry(now.partition, now.ready, now.start, lifetime)
        elif now.start >= entry.used:
            if prolong:
                entry.lifetime = max(lifetime, entry.used + entry.lifetime - now.start)
            entry.used = now.start
            if now.ready < entry.ready:
                entry.ready = now.ready
        self._latest[key] = entry

    def forget(self, before: float) -> None:
        self._latest = {key: entry for key, entry in self._latest.items() if entry.used >= before}
        self._displaced = {key: entry for key, entry in self._displaced.items() if entry.used >= before}

    def _is_live(self, entry: CacheEntry, now: RequestTiming) -> bool:
        # Unix times are not exact as floats, and at exactly its lifetime an entry is still live.
        idle = now.start - entry.used - 1e-4
        return idle <= entry.lifetime and idle <= self._horizon
