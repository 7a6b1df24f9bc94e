"""Finds what left the store since a base commit without a declaration."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from prefix_snapshot._prefix.record import UNCACHED
from prefix_snapshot._store.declarations import change_for
from prefix_snapshot._store.line_digests import lines_cover_change
from prefix_snapshot._store.moves import Move, find_moves
from prefix_snapshot._store.naming import strip_number
from prefix_snapshot._store.pairing import PrefixPairing
from prefix_snapshot._store.records import UNREADABLE, Change, Declaration, Store
from prefix_snapshot._store.rehashing import list_migrated_hashes, list_unfinished_changes

Stores = Mapping[str, Store]
"""By their folder within the repository."""


class UndeclaredChange(NamedTuple):
    change: Change
    test: str
    """Empty if the prefix left together with its tests."""
    folder: str
    """The store that should hold the declaration."""


def merge_stores(stores: Iterable[Store]) -> Store:
    whole = Store()
    for store in stores:
        whole.prefixes |= store.prefixes
        whole.names |= store.names
        whole.declarations |= store.declarations
        whole.migrations |= store.migrations
        whole.older_tests |= store.older_tests
        for test, record in store.tests.items():
            whole.tests[test] = whole.tests.get(test, ()) + record
    return whole


def declarations_only_in(store: Store, other: Store) -> list[Declaration]:
    """A declaration that was renamed, copied or edited is still the old one, and is not returned."""
    contents = set(other.declarations.values())
    return [
        declaration
        for name, declaration in store.declarations.items()
        if name not in other.declarations and declaration not in contents
    ]


def find_undeclared(bases: Stores, heads: Stores) -> list[UndeclaredChange]:
    base, head = merge_stores(bases.values()), merge_stores(heads.values())
    known, stored = base.prefixes | head.prefixes, head.held()
    declared = _ChangesSinceBase(base, head)
    undeclared = []
    accounted = set()
    for folder, store in heads.items():
        # A store in a new place answers for all the old ones, or a copy that was left behind would hide an edit.
        before = _add_records_from_other_stores(bases.get(folder, base), folder, store, bases)
        for move in find_moves(before.tests, store.tests, known):
            accounted |= {move.old, move.new}
            if not declared.covers(move, stored):
                undeclared.append(UndeclaredChange(change_for(move, before), move.test, folder))

    # These prefixes left together with their tests, which were deleted or renamed.
    left = {digest for digest in base.held() - stored - accounted if not digest.startswith(UNREADABLE)}
    outcomes = {digest: declared.follow(digest) & {*stored, UNCACHED, None} for digest in left}
    arrived = stored - base.held() - accounted - set().union(*outcomes.values())
    for old, new in PrefixPairing(known).find_successors((old for old in left if not outcomes[old]), arrived).items():
        if new not in declared.new_hashes and not declared.covers_by_lines(old, new):
            home = next(folder for folder, store in bases.items() if old in store.names)
            folder = home if home in heads else min(heads or bases)
            undeclared.append(UndeclaredChange(Change(base.names[old], old, new), "", folder))
    return undeclared


def _add_records_from_other_stores(before: Store, folder: str, store: Store, bases: Stores) -> Store:
    """A test that is run from another root directory gets another id, and goes into that root's store."""
    elsewhere = {
        full_id: (test, other)
        for home, other in bases.items()
        if home != folder
        for test in other.tests
        for full_id in _list_possible_ids(home, test)
    }
    extended = Store(tests=dict(before.tests), names=dict(before.names))
    for test in store.tests.keys() - before.tests.keys() if elsewhere else ():
        for known_as, other in filter(None, map(elsewhere.get, _list_possible_ids(folder, test))):
            if known_as != test:
                extended.tests[test] = other.tests[known_as]
                extended.names |= other.names
    return extended


def _list_possible_ids(folder: str, test: str) -> list[str]:
    """Return the ids that a test may have from the repository's root. Its own id starts in a folder above its store."""
    return ["/".join([*root.parts, test]) for root in PurePosixPath(folder).parents]


class _ChangesSinceBase:
    """The changes that count since the base: new declarations, reverted ones, a partial update's, and migrations."""

    def __init__(self, base: Store, head: Store) -> None:
        self._base, self._head = base, head
        added, reverted = declarations_only_in(head, base), declarations_only_in(base, head)
        steps = [(old, new) for declaration in added for _, old, new in declaration.changes]
        self.new_hashes = {new for _, new in steps} - {None, UNCACHED}
        undone = [(new, old) for declaration in reverted for _, old, new in declaration.changes if old]
        self.new_hashes |= {new for old, new in undone if old is None} - {UNCACHED}
        migrated = list_migrated_hashes(head)
        migrated |= {(new, old) for old, new in list_migrated_hashes(base) - migrated}
        self._successors = defaultdict(set)
        for old, new in (*steps, *undone, *list_unfinished_changes(base), *migrated):
            if old:
                self._successors[old].add(new)

        self._removed_lines = {line for declaration in added for line in declaration.removed_lines}
        self._added_lines = {line for declaration in added for line in declaration.added_lines}
        self._removed_lines.update(line for declaration in reverted for line in declaration.added_lines)
        self._added_lines.update(line for declaration in reverted for line in declaration.removed_lines)
        names = {strip_number(change.name) for declaration in (*added, *reverted) for change in declaration.changes}
        self._named = {digest for digest in base.prefixes if strip_number(base.names[digest]) in names}
        self._named_texts = {entry.digest for digest in self._named for entry in base.prefixes[digest].entries}

    def covers(self, move: Move, stored: set[str]) -> bool:
        if move.old.startswith(UNREADABLE) or move.new in self.new_hashes:
            return True
        outcomes = self.follow(move.old)
        if None in outcomes and (move.new in (None, UNCACHED) or move.old not in stored):
            return True
        return bool(outcomes & (move.gained if move.new else stored)) or self.covers_by_lines(move.old, move.new)

    def covers_by_lines(self, old_hash: str, new_hash: str | None) -> bool:
        """After a merge, a prefix has a hash that no declaration names. Their lines still add up to its change."""
        old, new = self._base.prefixes.get(old_hash), self._head.prefixes.get(new_hash or "")
        if not (old and new):
            return False
        lost_texts = {entry.digest for entry in old.entries} - {entry.digest for entry in new.entries}
        is_concerned = old_hash in self._named or not lost_texts.isdisjoint(self._named_texts)
        return is_concerned and lines_cover_change(old, new, self._removed_lines, self._added_lines)

    def follow(self, digest: str) -> set[str | None]:
        """Return the hashes to which the declared changes lead from a hash, in any number of steps."""
        reached: set[str | None] = set()
        frontier: set[str | None] = {digest}
        while frontier := {new for old in frontier if old for new in self._successors.get(old, ())} - reached:
            reached |= frontier
        return reached
