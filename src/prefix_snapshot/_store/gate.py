"""Finds what left the store since a base commit without a declaration."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from prefix_snapshot._prefix.record import UNCACHED
from prefix_snapshot._store.declarations import change_for
from prefix_snapshot._store.migration import migration_pairs, unfinished
from prefix_snapshot._store.moves import Move, Pairing, moves
from prefix_snapshot._store.records import UNREADABLE, Change, Declaration, Store

Stores = Mapping[str, Store]
"""By their folder within the repository."""


class Undeclared(NamedTuple):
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
        for test, record in store.tests.items():
            whole.tests[test] = whole.tests.get(test, ()) + record
    return whole


def declarations_only_in(store: Store, other: Store) -> list[Declaration]:
    """A declaration that was renamed, copied or edited is still the old one."""
    contents = set(other.declarations.values())
    return [
        each for name, each in store.declarations.items() if name not in other.declarations and each not in contents
    ]


def find_undeclared(bases: Stores, heads: Stores) -> list[Undeclared]:
    base, head = merge_stores(bases.values()), merge_stores(heads.values())
    known, stored = base.prefixes | head.prefixes, head.held()
    cover = _Cover(base, head)
    found = []
    accounted = set()
    for folder, store in heads.items():
        # A store in a new place answers for all the old ones, or a copy left behind would hide an edit.
        before = bases.get(folder, base)
        before = _with_records_from_afar(before, folder, store, bases)
        for move in moves(before.tests, store.tests, known):
            accounted |= {move.old, move.new}
            if not cover.covers(move, stored):
                found.append(Undeclared(change_for(move, before), move.test, folder))

    left = {digest for digest in base.held() - stored - accounted if not digest.startswith(UNREADABLE)}
    ends = {digest: cover.ends(digest) & {*stored, UNCACHED, None} for digest in left}
    arrived = stored - base.held() - accounted - set().union(*ends.values())
    for old, new in Pairing(known).pairs((digest for digest in left if not ends[digest]), frozenset(arrived)):
        if new not in cover.new_hashes:
            home = next(folder for folder, store in bases.items() if old in store.names)
            found.append(
                Undeclared(Change(base.names[old], old, new), "", home if home in heads else min(heads or bases))
            )
    return found


def _with_records_from_afar(before: Store, folder: str, store: Store, bases: Stores) -> Store:
    """A test that is run from another root gets another id, and goes into that root's store."""
    elsewhere = {
        place: (test, other)
        for home, other in bases.items()
        if home != folder
        for test in other.tests
        for place in _places(home, test)
    }
    extended = Store(tests=dict(before.tests), names=dict(before.names))
    for test in store.tests.keys() - before.tests.keys() if elsewhere else ():
        for known_as, other in (elsewhere[place] for place in _places(folder, test) if place in elsewhere):
            if known_as != test:
                extended.tests[test] = other.tests[known_as]
                extended.names |= other.names
    return extended


def _places(folder: str, test: str) -> list[str]:
    """The ids that a test may have from the repository's root: its own starts in one of the folders above its store."""
    return ["/".join([*root.parts, test]) for root in PurePosixPath(folder).parents]


class _Cover:
    """The changes that count since the base: new declarations, reverted ones, a partial update's, and migrations."""

    def __init__(self, base: Store, head: Store) -> None:
        added = [(old, new) for each in declarations_only_in(head, base) for _, old, new in each.changes]
        reverted = [(new, old) for each in declarations_only_in(base, head) for _, old, new in each.changes if old]
        self.new_hashes = {new for _, new in added} | {new for old, new in reverted if old is None}
        self.new_hashes -= {None, UNCACHED}
        self._next = defaultdict(set)
        migrated = migration_pairs(head)
        migrated |= {(new, old) for old, new in migration_pairs(base) - migration_pairs(head)}
        for old, new in (*added, *reverted, *unfinished(base), *migrated):
            if old:
                self._next[old].add(new)

    def covers(self, move: Move, stored: set[str]) -> bool:
        if move.old.startswith(UNREADABLE) or move.new in self.new_hashes:
            return True
        ends = self.ends(move.old)
        if None in ends and (move.new in (None, UNCACHED) or move.old not in stored):
            return True
        return bool(ends & (move.gained if move.new else stored))

    def ends(self, digest: str) -> set[str | None]:
        """Where the declared changes lead from a hash, in any number of steps."""
        reached: set[str | None] = set()
        frontier: set[str | None] = {digest}
        while frontier := {new for old in frontier if old for new in self._next.get(old, ())} - reached:
            reached |= frontier
        return reached
