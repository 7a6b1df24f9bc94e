"""The requests among which store format 1 looked for a parent. Its records depend on them."""

from collections import defaultdict
from itertools import islice

from prefix_snapshot._cache.step import Step
from prefix_snapshot._cache.turns import TRIED, Turns, best_of_equals, likeliest


class RecentCandidates:
    def __init__(self) -> None:
        self._all: list[Turns] = []
        self._by_history: defaultdict[int, list[Step]] = defaultdict(list)
        self._by_last_block: dict[int, Turns] = {}

    def add(self, new: Turns) -> None:
        self._all.append(new)
        self._by_history[new.key(len(new.blocks))].append(new.step)
        self._by_last_block[new.fingerprints[-1]] = new

    def parent_of(self, new: Turns, since: float) -> Step | None:
        if equals := self._by_history.get(new.key(new.last_reply)):
            return best_of_equals(equals[-TRIED:], new)
        ending_here = islice(filter(None, map(self._by_last_block.get, reversed(new.fingerprints))), TRIED)
        return likeliest([*{*self._all[-TRIED:], *ending_here}], new)

    def forget(self, before: float) -> bool:
        kept, self._all = [old for old in self._all if old.step.moment.start >= before], []
        self._by_history.clear()
        self._by_last_block.clear()
        for old in kept:
            self.add(old)
        return bool(kept)
