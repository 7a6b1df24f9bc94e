"""Finds the earlier request whose history a request carries on."""

from collections import defaultdict
from itertools import islice

from prefix_snapshot._cache.candidates import Candidates
from prefix_snapshot._cache.step import Step
from prefix_snapshot._cache.turns import TRIED, Turns, best_of_equals, likeliest


class Linker:
    """Ask for a request's parent, then offer the request to later ones. No conversation spans two tests."""

    def __init__(self, store_format: int, horizon: float) -> None:
        self._horizon = horizon
        self._tests: defaultdict[str, Candidates | _Recent] = defaultdict(_Recent if store_format == 1 else Candidates)
        self._asked: Turns | None = None

    def parent_of(self, step: Step, test: str) -> Step | None:
        new = self._asked = Turns(step)
        if not new.final_turn or step.prompt.continues:
            return None
        return self._tests[test].parent_of(new, step.moment.start - self._horizon)

    def offer(self, step: Step, test: str) -> None:
        new = self._asked if self._asked and self._asked.step is step else Turns(step)
        if new.blocks:
            self._tests[test].add(new)

    def forget(self, before: float) -> None:
        for test, index in [*self._tests.items()]:
            if isinstance(index, Candidates) and not index.forget(before):
                del self._tests[test]


class _Recent:
    """The candidates of store format 1, whose records depend on them."""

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
