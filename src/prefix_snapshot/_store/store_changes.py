"""Describes what changed between two states of a store, for the gate."""

from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.record import UNCACHED, Conversation
from prefix_snapshot._store.change_findings import ChangeDescriber
from prefix_snapshot._store.naming import strip_number
from prefix_snapshot._store.records import CACHED_MESSAGES, Change, Declaration, Store


class StoreChanges:
    def __init__(self, base: Store, head: Store) -> None:
        self._base, self._head = base, head
        self._describer = ChangeDescriber(base)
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
            return self._describer.plain(
                digest, "every marker on the messages is gone", lost=("messages",), recurring=True
            )
        if new == UNCACHED:
            return self._describer.uncached(digest)
        if digest in self._base.prefixes and new and new in self._head.prefixes:
            conversation = self._conversations.get(new) or Conversation((new,), 1, None)
            return self._describer.changed(digest, new, conversation, self._head.prefixes)
        return self._describer.plain(digest, "was replaced" if new else "was dropped" if test else "left the store")

    def describe_declared(self, declaration: Declaration) -> Iterator[Finding]:
        """Describe a declaration's changes from the base to the head, even if a later declaration took them further."""
        for name, old, new in declaration.changes:
            if new not in (None, UNCACHED) and new not in self._head.prefixes:
                new = self._head_by_name.get(name) or self._head_by_name.get(strip_number(name))
            unchanged = new is not None and self._by_name.get(name) == new
            if not unchanged and (finding := self.describe(Change(name, old, new))).prefix:
                yield finding
