"""Follows which static prefix each conversation sends. Like the cache, it has to see the warm-up traffic too."""

from math import inf

from prefix_snapshot._audit.deploys import PrefixChange, only_clock_changed
from prefix_snapshot._logs.ordering import LogPosition
from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._prefix.recipe import Recipe
from prefix_snapshot._replay.request import SimulatedRequest

PrefixHistory = tuple[Prefix | None, float | None, PrefixChange | None]
"""A request's static prefix, the seconds since its last use, and how it differs from the parent's."""


class PrefixTracker:
    def __init__(self, recipe: Recipe, horizon: float) -> None:
        self._recipe, self._horizon = recipe, horizon
        self._last_used: dict[str, LogPosition] = {}
        self._last_changed: dict[tuple[str, str], tuple[float, int]] = {}
        """By the old and the new hash: when a conversation last made that change, and the conversation's number."""

    def follow(self, request: SimulatedRequest, position: LogPosition) -> PrefixHistory:
        if not (prefix := self._recipe.static(request)):
            return None, None, None
        change = self._find_change(request.parent, request, prefix, position) if request.parent else None
        last_use = self._find_recent_use(prefix, position)
        self._last_used[prefix.hash] = position
        return prefix, last_use and position.time - last_use.time, change

    def forget(self, before: float) -> None:
        self._last_used = {digest: used for digest, used in self._last_used.items() if used.time >= before}
        self._last_changed = {hashes: last for hashes, last in self._last_changed.items() if last[0] >= before}

    def _find_change(
        self, parent: SimulatedRequest, request: SimulatedRequest, prefix: Prefix, position: LogPosition
    ) -> PrefixChange | None:
        before, after = parent.shared.prompt, request.shared.prompt
        if request.static is parent.static and before.model == after.model and before.settings == after.settings:
            return None
        if not (old := self._recipe.static(parent)) or old.hash == prefix.hash or only_clock_changed(old, prefix):
            return None
        time, conversation = self._last_changed.get((old.hash, prefix.hash), (-inf, 0))
        self._last_changed[old.hash, prefix.hash] = position.time, request.conversation
        is_shared = position.time - time <= self._horizon and conversation != request.conversation
        return PrefixChange(old, prefix, position, [position], self._find_recent_use(old, position), is_shared)

    def _find_recent_use(self, prefix: Prefix, now: LogPosition) -> LogPosition | None:
        last = self._last_used.get(prefix.hash)
        return last if last and now.time - last.time <= self._horizon else None
