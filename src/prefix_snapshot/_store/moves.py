"""Which test functions leave a prefix between two states of the store, and for which other."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from prefix_snapshot._prefix.recipe import Prefix
from prefix_snapshot._prefix.record import UNCACHED, Conversation, Record
from prefix_snapshot._store.prefix_diff import prefix_similarity
from prefix_snapshot._store.records import CACHED_MESSAGES, function_of, hashes_of

_CANDIDATES = 32


class Move(NamedTuple):
    test: str
    old: str
    new: str | None
    """The likeliest successor."""
    gained: frozenset[str]
    """All that could be the successor."""
    subject: str = ""
    """For `CACHED_MESSAGES`, the static prefix of the conversation that lost its markers."""


def moves(before: Mapping[str, Record], after: Mapping[str, Record], prefixes: Mapping[str, Prefix]) -> Iterator[Move]:
    """A function that is not in `after` at all has not moved."""
    cases = defaultdict(list)
    for test in sorted(before.keys() | after.keys()):
        cases[function_of(test)].append(test)
    pairing = Pairing(prefixes)
    for tests in cases.values():
        old = [conversation for test in tests for conversation in before.get(test, ())]
        new = [conversation for test in tests for conversation in after.get(test, ())]
        if old == new or not any(test in after for test in tests):
            continue
        left = hashes_of(old) - hashes_of(new)
        unexplained = set(left)
        for test in tests if left else ():
            if test in before and test in after:
                gained = _used(after[test]) - _used(before[test])
                for digest, successor in pairing.pairs(left & hashes_of(before[test]), gained):
                    unexplained.discard(digest)
                    yield Move(test, digest, successor, gained)
        gained = _used(new) - _used(old)
        for digest, successor in pairing.pairs(unexplained, gained):
            yield Move(function_of(tests[0]), digest, successor, gained)
        if subject := _uncached_messages(old, new):
            test = next(test for test in tests if subject in _starts(before.get(test, ()), cached=True))
            yield Move(test, CACHED_MESSAGES, UNCACHED, frozenset({UNCACHED}), subject)


class Pairing:
    """Gives each prefix that left its own successor, the most alike first."""

    def __init__(self, prefixes: Mapping[str, Prefix]) -> None:
        self._prefixes = prefixes
        self._scores: dict[tuple[str, str], float] = {}

    def pairs(self, left: Iterable[str], gained: frozenset[str]) -> list[tuple[str, str | None]]:
        successors: dict[str, str | None] = dict.fromkeys(sorted(left), UNCACHED if UNCACHED in gained else None)
        free = sorted(gained - {UNCACHED})
        olds = list(successors)
        for start in range(0, len(olds), _CANDIDATES):
            waiting = olds[start : start + _CANDIDATES]
            options = [(old, new) for old in waiting for new in free[:_CANDIDATES] if self._score((old, new)) >= 0]
            for old, new in sorted(options, key=self._score, reverse=True):
                if old in waiting and new in free[:_CANDIDATES]:
                    successors[old] = new
                    waiting.remove(old)
                    free.remove(new)
        return list(successors.items())

    def _score(self, pair: tuple[str, str]) -> float:
        if pair not in self._scores:
            self._scores[pair] = prefix_similarity(self._prefixes, *pair)
        return self._scores[pair]


def _used(conversations: Iterable[Conversation]) -> frozenset[str]:
    return frozenset(digest for conversation in conversations for digest in conversation.hashes)


def _uncached_messages(old: list[Conversation], new: list[Conversation]) -> str | None:
    """The static prefix of a conversation that is still cached, but has lost every marker on its messages."""
    was_cached, is_cached = _starts(old, cached=True), _starts(new, cached=True)
    if was_cached and not is_cached and hashes_of(each for each in new if each.messages):
        return min(was_cached)
    return min((was_cached - is_cached) & (_starts(new, cached=False) - _starts(old, cached=False)), default=None)


def _starts(conversations: Iterable[Conversation], *, cached: bool) -> Counter[str]:
    return Counter(each.prefixes[0] for each in conversations if each.messages and each.messages.cached == cached)
