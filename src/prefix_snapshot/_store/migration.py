"""Carries records from format 1 to format 2. A hash that changes on the way is no edit, and needs no reason."""

from collections import defaultdict

from prefix_snapshot._store.records import Store

Pair = tuple[str | None, str | None]
"""An old hash and the new one."""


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
