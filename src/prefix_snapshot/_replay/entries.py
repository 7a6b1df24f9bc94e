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
    expires: float = inf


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

    def find_readable(self, key: int, now: RequestTiming) -> CacheEntry | None:
        entry = self._latest.get(key)
        if entry and entry.partition != now.partition:
            entry = self._displaced.get((key, now.partition))
        return entry if entry and entry.ready <= now.start <= entry.expires else None

    def find_obstacle(self, key: int, now: RequestTiming) -> tuple[MissCause, CacheEntry] | None:
        """Return why a known entry cannot be read, or None if there is more than one reason."""
        latest = self._latest[key]
        own = latest if latest.partition == now.partition else self._displaced.get((key, now.partition))
        if own and now.start - own.used <= self._horizon:
            return "concurrent" if now.start <= own.expires else "expired", own
        return ("partitioned", latest) if now.start <= latest.expires else None

    def use(self, key: int, now: RequestTiming, lifetime: float, prolong: bool = False) -> None:
        """Renew an entry, or write it. A live entry keeps its lifetime, unless it is to be prolonged."""
        entry, start = self._latest.get(key), now.start
        if entry and entry.partition != now.partition:
            self._displaced[key, entry.partition] = entry
            if entry := self._displaced.pop((key, now.partition), None):
                self._latest[key] = entry
        if entry is None or start > entry.expires:
            entry = self._latest[key] = CacheEntry(now.partition, now.ready, start, lifetime)
        elif start < entry.used:
            return
        else:
            if prolong:
                entry.lifetime = max(lifetime, entry.used + entry.lifetime - start)
            if now.ready < entry.ready:
                entry.ready = now.ready
            entry.used, lifetime = start, entry.lifetime
        # Unix times are not exact as floats, and at exactly its lifetime an entry is still live.
        entry.expires = start + (lifetime if lifetime < self._horizon else self._horizon) + 1e-4

    def forget(self, before: float) -> None:
        self._latest = {key: entry for key, entry in self._latest.items() if entry.used >= before}
        self._displaced = {key: entry for key, entry in self._displaced.items() if entry.used >= before}
