"""Adds up the shape of each stored prefix's traffic, for `--save-traffic`."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timezone
from math import inf

from prefix_snapshot._audit.audited_request import AuditedRequest
from prefix_snapshot._audit.prefixes import PrefixTotals
from prefix_snapshot._core.counts import Counts, add_by_key, sum_counts
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._cost.profile import MAX_BYTES, PrefixTraffic, RequestGroup, TrafficProfile, render_profile

# Requests are grouped by these upper bounds. They are the lifetimes that caches have, and the sizes near a minimum.
_GAPS = (300, 600, 1800, 3600, 12 * 3600, 24 * 3600)
_SIZES = (256, 512, 768, 1024, 1536, 2048, 2560, 3072, 3584, 4096, 6144)
_NO_GAP = -1
_SHORTEST_LOG = 60

GroupKey = tuple[str, int, int, int]
"""A stored prefix's hash, and the buckets of the turn's gap, the prefix's gap and the size."""


class GroupSums(Counts):
    requests: int = 0
    turn_gap: int = 0
    prefix_gap: int = 0
    """Both gaps are in milliseconds. Whole numbers add up alike in any order, and so for any `--jobs`."""
    history_tokens: int = 0
    new_tokens: int = 0
    estimated_tokens: int = 0
    billed_tokens: int = 0


@dataclass(slots=True)
class TrafficShapes:
    groups: defaultdict[GroupKey, GroupSums] = field(default_factory=lambda: defaultdict(GroupSums))
    first: float = inf
    last: float = -inf

    def add(self, batch: list[AuditedRequest], prefixes: PrefixTotals) -> None:
        for audited in batch:
            request = audited.request
            if not request.timing.is_logged:
                continue
            self.first, self.last = min(self.first, request.timing.start), max(self.last, request.timing.start)
            if not (audited.prefix and (stored := prefixes.counts[audited.prefix.hash].stored_as)):
                continue
            scale, estimated = audited.account.scale, request.predicted.total
            static = request.shared_prompt.tokens_before(request.static.end)
            static += request.shared_prompt.tokens_of(request.static.partial) if request.static.partial else 0
            own, parent = max(estimated - static, 0), request.parent
            turn_gap, history = None, 0
            # A request that rewrites its history reads none of it under any markers, like a conversation's first.
            if parent and request.matched_blocks >= parent.cached_end:
                turn_gap = request.timing.start - parent.timing.start
                history = min(max(parent.predicted.total - static, 0), own)
            key = stored, _choose_bucket(turn_gap), _choose_bucket(audited.prefix_gap), bisect_left(_SIZES, own)
            gaps = round(1000 * (turn_gap or 0)), round(1000 * (audited.prefix_gap or 0))
            sizes = round(history * scale), round((own - history) * scale), estimated, round(estimated * scale)
            self.groups[key].add(GroupSums(1, *gaps, *sizes))

    def merge(self, later: "TrafficShapes") -> None:
        add_by_key(self.groups, later.groups)
        self.first, self.last = min(self.first, later.first), max(self.last, later.last)

    def build_profile(self, names: Mapping[str, str]) -> tuple[TrafficProfile, list[str]]:
        """Return the profile, and the names of the rarest prefixes if they had to be left out for its size."""
        if not self.last - self.first >= _SHORTEST_LOG:
            raise InputError("--save-traffic needs a log with times, and at least a minute of it")
        if not self.groups:
            raise InputError("--save-traffic: no request in the log has a stored prefix, so nothing was written")
        until, seconds = datetime.fromtimestamp(self.last, timezone.utc).date(), round(self.last - self.first, 3)
        traffic = self._group_by_name(names, lambda key: key)
        if len(render_profile(TrafficProfile(until, seconds, traffic))) > MAX_BYTES:
            traffic = self._group_by_name(names, lambda key: (*key[:3], 0))
        busiest = sorted(traffic, key=lambda name: (-sum(group.requests for group in traffic[name].groups), name))

        def keep(count: int) -> TrafficProfile:
            return TrafficProfile(until, seconds, {name: traffic[name] for name in busiest[:count]})

        fitting = bisect_left(range(1, len(busiest) + 1), MAX_BYTES, key=lambda count: len(render_profile(keep(count))))
        return keep(fitting), busiest[fitting:]

    def _group_by_name(
        self, names: Mapping[str, str], coarsen: Callable[[GroupKey], GroupKey]
    ) -> dict[str, PrefixTraffic]:
        by_name: defaultdict[str, defaultdict[GroupKey, GroupSums]] = defaultdict(lambda: defaultdict(GroupSums))
        for key, sums in sorted(self.groups.items(), key=lambda item: item[0]):
            by_name[names[key[0]]][coarsen(key)].add(sums)
        traffic = {}
        for name, groups in by_name.items():
            whole = sum_counts(GroupSums, groups.values())
            scale = min(max(round(whole.billed_tokens / max(whole.estimated_tokens, 1), 3), 0.001), 100)
            traffic[name] = PrefixTraffic(scale, [_take_means(key, sums) for key, sums in groups.items()])
        return traffic


def _choose_bucket(gap: float | None) -> int:
    return _NO_GAP if gap is None else bisect_left(_GAPS, gap)


def _take_means(key: GroupKey, sums: GroupSums) -> RequestGroup:
    def mean_seconds(bucket: int, milliseconds: int) -> int | None:
        # Rounded up, so that a gap just past a lifetime stays past it.
        return None if bucket == _NO_GAP else -(-milliseconds // (1000 * sums.requests))

    gaps = mean_seconds(key[1], sums.turn_gap), mean_seconds(key[2], sums.prefix_gap)
    return RequestGroup(
        sums.requests, *gaps, round(sums.history_tokens / sums.requests), round(sums.new_tokens / sums.requests)
    )
