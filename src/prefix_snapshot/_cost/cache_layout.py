"""What the store says of a conversation's caching, and the bill that some traffic would get under it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import inf
from typing import NamedTuple

from prefix_snapshot._core.bill import Bill
from prefix_snapshot._cost.profile import PrefixTraffic, RequestGroup
from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._prefix.record import Messages
from prefix_snapshot._providers.policy import LIFETIMES, LONG_TTLS, Policy
from prefix_snapshot._store.stored_prompt import rebuild_prompt

# A store without text does not say how long a prefix is. This gives it about 5,000 tokens, which every model caches.
_STAND_IN_TEXT = "Quote the policy, and refund at most once. " * 500


class SharedEntry(NamedTuple):
    """A cache entry that all conversations read."""

    tokens: int
    ttl: str


class VaryingValue(NamedTuple):
    """A value in a prefix that production does not keep the same."""

    tokens_kept: int
    """The tokens ahead of it that are still read."""
    period: str
    """`day`, `conversation`, or anything else for a value that differs in each request."""


class CacheLayout(NamedTuple):
    model: str
    policy: Policy
    static_tokens: int
    lead_in_tokens: int
    entries: tuple[SharedEntry, ...]
    history_ttl: str | None
    """None if a conversation's own messages are not cached. Empty for the provider's default."""
    varying: VaryingValue | None = None

    def without_markers(self) -> "CacheLayout":
        return self._replace(entries=(), history_ttl=None)


def build_layout(static: Prefix, lead_in: Prefix | None, messages: Messages | None) -> CacheLayout:
    """Where the store does not know the markers, all that can be cached is taken to be."""
    prompt = rebuild_prompt(static, lead_in)
    policy, static_tokens = prompt.policy, prompt.tokens_before(len(static.blocks))
    total = prompt.tokens_before(len(prompt.blocks))
    entries = tuple(SharedEntry(prompt.tokens_before(index + 1), ttl) for index, ttl in prompt.markers())
    history_ttl: str | None = entries[-1].ttl if entries and messages is None else ""
    if static.approximate or not policy.has_breakpoints:
        entries = (SharedEntry(total, ""),)
    elif messages and messages.breakpoints:
        history_ttl = messages.breakpoints[-1].partition(" ")[2]
    elif messages and not (messages.cached and (messages.turns or not lead_in)):
        history_ttl = None
    return CacheLayout(static.model, policy, static_tokens, total - static_tokens, entries, history_ttl)


def supply_text(prefix: Prefix, other: Prefix | None) -> Prefix:
    """Return a prefix whose tokens can be counted. A text that is not stored is taken to be as long as the other's."""
    if prefix.has_text:
        return prefix
    donors = [entry for entry in other.entries if entry.text is not None] if other else []
    by_digest: Mapping[str, str | None] = {entry.digest: entry.text for entry in donors}
    own = {entry.digest for entry in prefix.entries}
    successors = {entry.label: entry.text for entry in donors if entry.digest not in own}
    stand_in = _STAND_IN_TEXT[: len(_STAND_IN_TEXT) // len(prefix.entries)]
    texts = (by_digest.get(entry.digest) or successors.get(entry.label) or stand_in for entry in prefix.entries)
    return replace(
        prefix, entries=tuple(replace(entry, text=text) for entry, text in zip(prefix.entries, texts, strict=True))
    )


def bill_traffic(layout: CacheLayout, traffic: PrefixTraffic, logged_lead_in: int) -> Bill:
    """`logged_lead_in` is the size of the lead-in that the traffic's own tokens include."""
    total = Bill()
    for group in traffic.groups:
        for share, is_changed in _split_by_value(layout.varying, group):
            read, write, long_write, uncached = _bill_request(layout, group, traffic.scale, logged_lead_in, is_changed)
            count = share * group.requests
            total.add(Bill(*(round(count * tokens) for tokens in (read, write, long_write, uncached))))
    return total


def _split_by_value(varying: VaryingValue | None, group: RequestGroup) -> Iterable[tuple[float, bool]]:
    """Return the shares of a group's requests for which the varying value is a new one, and for which it is not."""
    if varying is None:
        share = 0.0
    elif varying.period == "day":
        share = min((group.turn_gap or group.prefix_gap or 0) / (24 * 3600), 1)
    else:
        share = float(varying.period != "conversation" or group.turn_gap is None)
    return (share, True), (1 - share, False)


def _bill_request(
    layout: CacheLayout, group: RequestGroup, scale: float, logged_lead_in: int, is_changed: bool
) -> tuple[float, float, float, float]:
    """Return the tokens that one request reads, writes, writes for the longer lifetime, and sends uncached."""
    policy, varying = layout.policy, layout.varying
    start = scale * (layout.static_tokens + layout.lead_in_tokens - logged_lead_in)
    total = max(start + group.history_tokens + group.new_tokens, 0)
    shared = [(min(scale * tokens, total), ttl) for tokens, ttl in layout.entries]

    def is_alive(ttl: str, gap: float | None) -> bool:
        return gap is not None and gap <= LIFETIMES.get(ttl, policy.lifetime)

    # Only its own conversation renews an entry that lies behind a conversation's value.
    common_end = scale * varying.tokens_kept if varying and varying.period == "conversation" else inf
    readable = [end for end, ttl in shared if is_alive(ttl, group.prefix_gap if end <= common_end else group.turn_gap)]
    if layout.history_ttl is not None and is_alive(layout.history_ttl, group.turn_gap):
        readable.append(min(start + group.history_tokens, total))
    if varying and is_changed:
        kept = scale * varying.tokens_kept
        readable = [end for end in readable if end <= kept] + [kept] * (
            policy.reads_within_blocks and is_alive("", group.prefix_gap)
        )
    read = max((end for end in readable if end >= policy.minimum), default=0)

    written = [*shared, (total, layout.history_ttl)] if layout.history_ttl is not None else shared
    written = [(end, ttl) for end, ttl in written if end >= policy.minimum and policy.has_breakpoints]
    write = max([read, *(end for end, _ in written)]) - read
    long_write = max([read, *(end for end, ttl in written if ttl in LONG_TTLS)]) - read
    return read, write, long_write, total - read - write
