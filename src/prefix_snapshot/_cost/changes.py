"""Finds the conversations whose caching differs between a store and a later state of it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._prefix.record import UNCACHED, Conversation, Messages, Record, messages_of
from prefix_snapshot._store.matching import find_unmatched, pair_conversations
from prefix_snapshot._store.pairing import PrefixPairing
from prefix_snapshot._store.records import Store, hashes_of

_MIN_SIMILARITY_WITHOUT_TEST = 0.5


class CachedAs(NamedTuple):
    """One static prefix of a conversation, with what the conversation caches behind it."""

    static: str
    """A hash, or `UNCACHED`."""
    messages: Messages | None

    @property
    def lead_in(self) -> str | None:
        return self.messages and self.messages.lead_in

    def as_conversation(self) -> Conversation:
        return Conversation((self.static,), 1, self.messages)


class CachingChange(NamedTuple):
    test: str
    old: CachedAs
    new: CachedAs


def list_caching_changes(
    before: Store, tests: Mapping[str, Record], prefixes: Mapping[str, Prefix], gone: set[str]
) -> Iterator[CachingChange]:
    """`tests` are the later records, and `prefixes` holds both sides'. `gone` are the tests that no longer exist."""
    pairing = PrefixPairing(prefixes)
    for test in sorted(tests.keys() & before.tests.keys()):
        unmatched = find_unmatched(before.tests[test], tests[test], before.prefixes)
        for old, new in pair_conversations(*unmatched, pairing) if all(unmatched) else ():
            yield from _compare(test, old, new) if old and new else ()

    # A test that was renamed along with an edit leaves only the likeness of its prefix to go by.
    old_senders = {part.prefixes[0]: part for test in sorted(gone) for part in before.tests[test]}
    new_tests = sorted(tests.keys() - before.tests.keys())
    new_senders = {part.prefixes[0]: (test, part) for test in new_tests for part in tests[test]}
    still_sent = hashes_of(part for record in tests.values() for part in record)
    left, arrived = old_senders.keys() - still_sent - {UNCACHED}, new_senders.keys() - before.prefixes.keys()
    successors = pairing.find_successors(left, arrived - {UNCACHED})
    for digest, successor in (successors | {same: same for same in old_senders.keys() & new_senders.keys()}).items():
        if successor and pairing.measure_similarity((digest, successor)) >= _MIN_SIMILARITY_WITHOUT_TEST:
            test, new = new_senders[successor]
            yield from _compare(test, old_senders[digest], new)


def _compare(test: str, old: Conversation, new: Conversation) -> Iterator[CachingChange]:
    is_comparable = old.messages and new.messages
    messages_differ = is_comparable and _describe_caching(messages_of(old)) != _describe_caching(messages_of(new))
    for before, after in zip(old.prefixes, new.prefixes, strict=False):
        if before != after or (messages_differ and before != UNCACHED):
            sides = (old.messages, new.messages) if is_comparable else (None, None)
            yield CachingChange(test, CachedAs(before, sides[0]), CachedAs(after, sides[1]))


def _describe_caching(messages: Messages) -> object:
    """A test's own turns are left out: rewording them changes nothing in production."""
    return messages.lead_in, [breakpoint.partition(" ")[2] for breakpoint in messages.breakpoints], messages.cached
