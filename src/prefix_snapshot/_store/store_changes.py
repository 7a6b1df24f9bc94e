"""Describes what changed between two states of a store, for the gate."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.record import UNCACHED, Conversation, messages_of
from prefix_snapshot._store.change_findings import ChangeDescriber
from prefix_snapshot._store.lost_caching import GainsTestInput
from prefix_snapshot._store.moves import find_moves
from prefix_snapshot._store.naming import strip_number
from prefix_snapshot._store.records import CACHED_MESSAGES, Change, Declaration, Store


class StoreChanges:
    def __init__(self, base: Store, head: Store, gains_test_input: GainsTestInput) -> None:
        self._base, self._head = base, head
        self._describer = ChangeDescriber(base, gains_test_input)
        self._by_name = {name: digest for digest, name in base.names.items()}
        self._head_by_name = {name: digest for digest, name in head.names.items()}
        self._conversations = {
            digest: conversation
            for test in sorted(head.tests, reverse=True)
            for conversation in head.tests[test]
            for digest in conversation.hashes
        }

    def describe(self, change: Change, test: str = "") -> Finding:
        name, old, new = change
        # After a merge or several edits, a declaration starts from a prefix that the base never had.
        digest = (
            old if old in self._base.prefixes else self._by_name.get(name) or self._by_name.get(strip_number(name), "")
        )
        if old == CACHED_MESSAGES:
            blocks = self._head.prefixes[digest].blocks if digest in self._head.prefixes else []
            kept = tuple(dict.fromkeys("tools" if entry.label == "tool" else "system" for entry in blocks))
            what = "every marker on the messages is gone"
            return self._describer.plain(digest, what, kept=kept, lost=("messages",), recurring=True)
        if new == UNCACHED:
            return self._describer.uncached(digest)
        if digest in self._base.prefixes and new and new in self._head.prefixes:
            conversation = self._conversations.get(new) or Conversation((new,), 1, None)
            return self._describer.changed(digest, new, conversation, self._head.prefixes)
        return self._describer.plain(digest, "was replaced" if new else "was dropped" if test else "left the store")

    def describe_declared(self, declaration: Declaration) -> Iterator[Finding]:
        """Describe a declaration's changes from the base to the head, even if a later declaration took them further.

        A change that a later one took back is left out.
        """
        for name, old, new in declaration.changes:
            current = self._head_by_name.get(name) or self._head_by_name.get(strip_number(name))
            original = old if old in self._base.prefixes else self._by_name.get(name)
            if CACHED_MESSAGES in (old, new):
                cached_before, cached_now = (
                    _count_cached_histories(self._base, original),
                    _count_cached_histories(self._head, current),
                )
                if cached_now < cached_before and old == CACHED_MESSAGES:
                    yield self.describe(Change(name, old, new))
                elif cached_now > cached_before and original:
                    yield self._describer.plain(original, "its messages are cached again")
            elif original is None and current and old in (None, UNCACHED):
                yield replace(self._describer.plain("", ""), message=f"{name}: is cached", prefix=name, group="cached")
            elif original not in self._unmoved:
                new = new if new in (None, UNCACHED) or new in self._head.prefixes else current
                if (finding := self.describe(Change(name, old, new))).prefix:
                    yield finding

    @cached_property
    def _unmoved(self) -> set[str]:
        """Return the prefixes that the head still has, and that no test has left."""
        moves = find_moves(self._base.tests, self._head.tests, self._base.prefixes | self._head.prefixes)
        return self._head.prefixes.keys() - {move.old for move in moves}


def _count_cached_histories(store: Store, static: str | None) -> int:
    """Return how many of the conversations that open with a prefix cache their messages."""
    conversations = (part for record in store.tests.values() for part in record if part.prefixes[0] == static)
    return sum(messages_of(part).cached for part in conversations)
