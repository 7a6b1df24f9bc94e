"""The accounts of what changed between two states of a store, for the gate."""

from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.record import UNCACHED, Conversation
from prefix_snapshot._store.account import Accounts
from prefix_snapshot._store.migration import migration_pairs
from prefix_snapshot._store.naming import stem
from prefix_snapshot._store.records import CACHED_MESSAGES, Change, Declaration, Store


class StoreChanges:
    def __init__(self, base: Store, head: Store) -> None:
        self._base, self._head = base, head
        self._accounts = Accounts(base)
        self._by_name = {name: digest for digest, name in base.names.items()}
        self._head_by_name = {name: digest for digest, name in head.names.items()}
        self._migrated = {old: new for old, new in migration_pairs(head) if old and old not in head.prefixes}
        self._conversations = {
            digest: conversation
            for test in sorted(head.tests, reverse=True)
            for conversation in head.tests[test]
            for digest in conversation.hashes
        }

    def account(self, change: Change, test: str = "") -> Finding:
        name, old, new = change
        # After a merge or several edits, a declaration starts from a prefix that the base never had.
        digest = old if old in self._base.prefixes else self._by_name.get(name) or self._by_name.get(stem(name), "")
        if old == CACHED_MESSAGES:
            return self._accounts.plain(
                digest, "every marker on the messages is gone", lost=("messages",), recurring=True
            )
        if new == UNCACHED:
            return self._accounts.uncached(digest)
        if digest in self._base.prefixes and new and new in self._head.prefixes:
            conversation = self._conversations.get(new) or Conversation((new,), 1, None)
            return self._accounts.changed(digest, new, conversation, self._head.prefixes)
        return self._accounts.plain(digest, "was replaced" if new else "was dropped" if test else "left the store")

    def declared_in(self, declaration: Declaration) -> Iterator[Finding]:
        """From the base to the head, so a change that a later one overtook has the same account as that one."""
        for name, old, new in declaration.changes:
            new = self._migrated.get(new or "", new)
            if new not in (None, UNCACHED) and new not in self._head.prefixes:
                new = self._head_by_name.get(name) or self._head_by_name.get(stem(name))
            unchanged = new is not None and self._by_name.get(name) == new
            if not unchanged and (found := self.account(Change(name, old, new))).prefix:
                yield found
