"""A model of the provider's cache: how far a request reads, what it writes, and why it read no further."""

from bisect import bisect_left
from collections import defaultdict
from math import inf
from operator import itemgetter

from msgspec import Struct

from prefix_snapshot._core.usage import Usage
from prefix_snapshot._providers.policy import LIFETIMES, LONG_TTLS, Breakpoint
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.entries import CacheEntries, MissCause, RequestTiming
from prefix_snapshot._replay.keys import CacheKeys
from prefix_snapshot._text import common_prefix_length

_NEIGHBOURS = 3
_text = itemgetter(0)


class Miss(Struct, frozen=True, gc=False):
    """An entry that an earlier request paid for, and that this one would have read but for time or place."""

    cause: MissCause
    position: int
    tokens: int
    """The tokens that the request would have read in all."""
    idle: float
    lifetime: float


class CacheResult(Struct, frozen=True, gc=False):
    predicted: Usage
    matched_blocks: int
    """The position up to which the request would read but for time, partitions and the minimum length."""
    long_write: int = 0
    """How many of the written tokens get the provider's longer lifetime."""
    miss: Miss | None = None


class Cache:
    """`lifetime` replaces the provider's default, in seconds, for requests that name no lifetime."""

    def __init__(self, horizon: float = inf, lifetime: float | None = None) -> None:
        self._lifetime = lifetime
        self._entries = CacheEntries(horizon)
        self._whole_requests = CacheEntries(horizon)
        """For a provider that caches whole requests only: where requests ended, and where two of them parted."""
        self._followers: defaultdict[tuple[int, str], list[tuple[str, int]]] = defaultdict(list)
        """By a key and a block's label: the text and the key of each block that came next, sorted by text."""

    def send(
        self, prompt: Prompt, breakpoints: tuple[Breakpoint, ...], keys: CacheKeys, now: RequestTiming
    ) -> CacheResult:
        """Read what the request can, and store what it writes."""
        total = prompt.token_totals[-1]
        if prompt.instructions:
            total += prompt.tokens_of(prompt.instructions)
        if prompt.policy.has_breakpoints:
            return self._send_with_breakpoints(prompt, breakpoints, keys, now, total)
        return self._send_to_automatic_cache(prompt, keys, now, total)

    def forget(self, now: RequestTiming, before: float) -> None:
        self._entries.forget(before)
        self._whole_requests.forget(before)
        for fork, followers in [*self._followers.items()]:
            followers[:] = [follower for follower in followers if self._entries.knows(follower[1], now)]
            if not followers:
                del self._followers[fork]

    def _send_with_breakpoints(
        self, prompt: Prompt, breakpoints: tuple[Breakpoint, ...], keys: CacheKeys, now: RequestTiming, total: int
    ) -> CacheResult:
        entries, policy = self._entries, prompt.policy
        long_until = matched_blocks = read_until = 0
        for position, ttl, _ in breakpoints:
            long_until = position if ttl in LONG_TTLS else long_until
        miss = None
        for position in policy.lookup_positions(prompt, breakpoints):
            if not entries.knows(key := keys[position], now):
                continue
            matched_blocks = matched_blocks or position
            if (entry := entries.find_readable(key, now)) is None:
                miss = miss or _explain_miss(entries, key, now, position, prompt.tokens_before(position))
            # A short-lived entry does not count when a long-lived one has to be written beyond it.
            elif position >= long_until + policy.rewrites_to_prolong or entry.lifetime > LIFETIMES["30m"]:
                read_until = position
                entries.use(key, now, entry.lifetime)
                break
        prolongs = policy.rewrites_to_prolong
        for position, ttl, _ in breakpoints:
            if position != read_until:
                lifetime = self._choose_lifetime(policy.long_ttl if position <= long_until else ttl, prompt)
                entries.use(keys[position], now, lifetime, prolongs)

        tokens, minimum = prompt.token_totals, policy.minimum
        read = tokens[read_until] if tokens[read_until] >= minimum else 0
        cached = tokens[breakpoints[-1].position] if breakpoints else 0
        write = cached - read if cached >= minimum and cached > read else 0
        long_write = min(tokens[long_until] - read, write) if long_until and tokens[long_until] > read else 0
        miss = miss if miss and miss.tokens >= minimum else None
        return CacheResult(Usage(read, write, total - read - write), matched_blocks, long_write, miss)

    def _choose_lifetime(self, ttl: str, prompt: Prompt) -> float:
        # A marker without a TTL reads as the short one.
        if self._lifetime and ttl not in LONG_TTLS and not prompt.lifetime:
            return self._lifetime
        return LIFETIMES.get(ttl) or prompt.lifetime or prompt.policy.lifetime

    def _send_to_automatic_cache(self, prompt: Prompt, keys: CacheKeys, now: RequestTiming, total: int) -> CacheResult:
        entries, policy = self._entries, prompt.policy
        ends = range(1, len(prompt.blocks) + 1)
        matched_blocks = shared = bisect_left(ends, True, key=lambda end: not entries.knows(keys[end], now))
        live = shared
        if shared and not entries.find_readable(keys[shared], now):
            live = bisect_left(ends, True, hi=shared, key=lambda end: not entries.find_readable(keys[end], now))
        lifetime = self._choose_lifetime("", prompt)
        if policy.whole_requests_only:
            matched_blocks = next(
                (end for end in range(shared, 0, -1) if self._whole_requests.knows(keys[end], now)), 0
            )
            live = next(
                (
                    end
                    for end in range(min(live, matched_blocks), 0, -1)
                    if self._whole_requests.find_readable(keys[end], now)
                ),
                0,
            )
            read, unhindered = prompt.tokens_before(live), (prompt.tokens_before(matched_blocks), keys[matched_blocks])
            self._whole_requests.use(keys[shared], now, lifetime)
            self._whole_requests.use(keys[len(ends)], now, lifetime)
        else:
            read = self._measure_read(prompt, keys, now, live, readable=True)[0]
            unhindered = self._measure_read(prompt, keys, now, shared, readable=False)
        read = min(read, total) if read >= policy.minimum else 0
        missed = (
            unhindered[0] > read and unhindered[0] >= policy.minimum and not entries.find_readable(unhindered[1], now)
        )
        miss = _explain_miss(entries, unhindered[1], now, shared, unhindered[0]) if missed else None
        # Without times there is nothing to renew.
        renewed_from = 0 if now.start else live
        for end in ends[renewed_from:]:
            entries.use(keys[end], now, lifetime)
        for end in ends[shared:] if policy.reads_within_blocks else ():
            block = prompt.blocks[end - 1]
            followers = self._followers[keys[end - 1], block.label]
            followers.insert(bisect_left(followers, block.text, key=_text), (block.text, keys[end]))
        return CacheResult(Usage(read, 0, total - read), matched_blocks, 0, miss)

    def _measure_read(
        self, prompt: Prompt, keys: CacheKeys, now: RequestTiming, position: int, *, readable: bool
    ) -> tuple[int, int]:
        """Return the tokens that are read up to a position and on into the next block, and that entry's key."""
        shared, holder = 0, keys[position]
        if position < len(prompt.blocks):
            block = prompt.blocks[position]
            followers = self._followers.get((holder, block.label), [])
            # In sorted order, the text with the longest common start is a neighbour.
            place = bisect_left(followers, block.text, key=_text)
            for text, key in followers[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]:
                counts = self._entries.find_readable(key, now) if readable else self._entries.knows(key, now)
                if counts and (length := common_prefix_length(text, block.text)) > shared:
                    shared, holder = length, key
        tokens = prompt.tokens_before(position, shared)
        return tokens - tokens % prompt.policy.step, holder


def _explain_miss(entries: CacheEntries, key: int, now: RequestTiming, position: int, tokens: int) -> Miss | None:
    if tokens and (obstacle := entries.find_obstacle(key, now)):
        cause, entry = obstacle
        return Miss(cause, position, tokens, now.start - entry.used, entry.lifetime)
    return None
