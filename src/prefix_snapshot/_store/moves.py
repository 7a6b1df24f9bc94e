"""Finds the test functions that stop sending a prefix between two states of the store, and what they send instead."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._prefix.record import UNCACHED, Conversation, Record
from prefix_snapshot._store.pairing import PrefixPairing
from prefix_snapshot._store.records import CACHED_MESSAGES, function_of, hashes_of


class Move(NamedTuple):
    """A test no longer sends the prefix whose hash is `old`."""

    test: str
    old: str
    new: str | None
    """The hash of the most likely successor."""
    gained: frozenset[str]
    """The hashes of all prefixes that the test newly sends."""
    subject: str = ""
    """For `CACHED_MESSAGES`, the static prefix of the conversation that lost its markers."""


def find_moves(
    before: Mapping[str, Record], after: Mapping[str, Record], prefixes: Mapping[str, Prefix]
) -> Iterator[Move]:
    """Yield the moves. A test function that is not in `after` at all has made none."""
    cases = defaultdict(list)
    for test in sorted(before.keys() | after.keys()):
        cases[function_of(test)].append(test)
    pairing = PrefixPairing(prefixes)
    for tests in cases.values():
        old = [conversation for test in tests for conversation in before.get(test, ())]
        new = [conversation for test in tests for conversation in after.get(test, ())]
        if old == new or not any(test in after for test in tests):
            continue
        left = hashes_of(old) - hashes_of(new)
        unexplained = set(left)
        for test in tests if left else ():
            if test in before and test in after:
                gained = _collect_hashes(after[test]) - _collect_hashes(before[test])
                for digest, successor in pairing.find_successors(left & hashes_of(before[test]), gained).items():
                    unexplained.discard(digest)
                    yield Move(test, digest, successor, gained)
        gained = _collect_hashes(new) - _collect_hashes(old)
        for digest, successor in pairing.find_successors(unexplained, gained).items():
            yield Move(function_of(tests[0]), digest, successor, gained)
        if subject := _find_uncached_messages(old, new):
            test = next(test for test in tests if subject in _count_first_prefixes(before.get(test, ()), cached=True))
            yield Move(test, CACHED_MESSAGES, UNCACHED, frozenset({UNCACHED}), subject)


def _collect_hashes(conversations: Iterable[Conversation]) -> frozenset[str]:
    return frozenset(digest for conversation in conversations for digest in conversation.hashes)


def _find_uncached_messages(old: list[Conversation], new: list[Conversation]) -> str | None:
    """Return the static prefix of a conversation that is still cached, but has lost every marker on its messages."""
    was_cached, is_cached = _count_first_prefixes(old, cached=True), _count_first_prefixes(new, cached=True)
    if was_cached and not is_cached and hashes_of(conversation for conversation in new if conversation.messages):
        return min(was_cached)
    return min(
        (was_cached - is_cached)
        & (_count_first_prefixes(new, cached=False) - _count_first_prefixes(old, cached=False)),
        default=None,
    )


def _count_first_prefixes(conversations: Iterable[Conversation], *, cached: bool) -> Counter[str]:
    return Counter(
        conversation.prefixes[0]
        for conversation in conversations
        if conversation.messages and conversation.messages.cached == cached
    )
