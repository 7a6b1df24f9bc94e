"""Carries records from format 1 to format 2. A hash that changes on the way is no edit, and needs no reason."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from prefix_snapshot._prefix.recipe import Prefix
from prefix_snapshot._prefix.record import Record, condensed
from prefix_snapshot._store.moves import Move, moves
from prefix_snapshot._store.records import Store

Pair = tuple[str | None, str | None]
"""An old hash and the new one."""


def migrated(recorded: Record, as_format_1: Record, observed: Record) -> Record:
    """Where both formats read a run alike, what a longer run once recorded is kept."""
    return condensed([*recorded, *observed]) if set(as_format_1) <= set(observed) else observed


def rehashed(before: Mapping[str, Record], after: Mapping[str, Record], known: Mapping[str, Prefix]) -> Iterator[Move]:
    """Test by test, since the other cases of a function may be migrated by a later update."""
    for test, record in before.items():
        if record != after[test]:
            yield from moves({test: record}, {test: after[test]}, known)


def migration_pairs(store: Store) -> set[Pair]:
    return {(old, new) for changes in store.migrations.values() for _, old, new in changes}


def unfinished(store: Store) -> set[Pair]:
    """The declared changes that a partial update has left to other tests, under their hashes in either format."""
    twins: defaultdict[str | None, set[str | None]] = defaultdict(set)
    for old, new in migration_pairs(store):
        if old and new:
            twins[old].add(new)
            twins[new].add(old)
    stored = store.prefixes.keys()
    return {
        (one, other)
        for declaration in store.declarations.values()
        for _, old, new in declaration.changes
        for one in {old, *twins[old]} & stored
        for other in {new, *twins[new]} & stored
    }
