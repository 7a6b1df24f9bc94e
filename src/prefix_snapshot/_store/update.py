"""Works out the store that an update or a prune would leave, and what has to be declared for it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from prefix_snapshot._prefix.recipe import Prefix
from prefix_snapshot._prefix.record import Record
from prefix_snapshot._store import naming
from prefix_snapshot._store.contents import PREFIXES, path_of, tests_path
from prefix_snapshot._store.declarations import change_for
from prefix_snapshot._store.matching import extended, mismatches
from prefix_snapshot._store.migration import migration_pairs, unfinished
from prefix_snapshot._store.moves import Move, moves
from prefix_snapshot._store.records import UNREADABLE, Change, Store, hashes_of
from prefix_snapshot._store.syntax import IN_CONFLICT


@dataclass(frozen=True)
class Update:
    records: Mapping[str, Record] = field(default_factory=dict)
    prefixes: Mapping[str, Prefix] = field(default_factory=dict)
    """At least those that the records refer to, by hash."""
    requested_names: Mapping[str, tuple[str | None, str]] = field(default_factory=dict)
    """For a test with a name in its marker: that name, and the hash of its first static prefix."""
    gone: Collection[str] | None = None
    """The tests to prune. None if this is no prune."""
    store_text: bool = True
    has_reason: bool = False
    source_of: Callable[[str], str | None] = lambda text: None
    """The project's file that holds a text, after which a new prefix is named."""


class UpdatePlan(NamedTuple):
    store: Store
    """Its `damaged` are the files that the update does not replace."""
    changes: list[Change]
    """Those that need a new declaration."""
    moves: list[Move]
    """The part of them that tests made."""


def plan_update(before: Store, update: Update) -> UpdatePlan:
    tests = {test: record for test, record in before.tests.items() if test not in (update.gone or ())}
    known = {**before.prefixes, **update.prefixes}
    for test, observed in update.records.items():
        tests[test] = _next_record(before, test, observed, update.has_reason)
    edits = list(moves(before.tests, tests, known))
    after = Store(tests=tests, declarations=dict(before.declarations), migrations=before.migrations)
    held = after.held()
    declared = unfinished(before)
    undeclared = [move for move in edits if (move.old, move.new) not in declared]
    changes = [change_for(move, before) for move in undeclared]

    all_moves = edits
    replaced = {move.old for move in all_moves} | {old for old, new in declared if new in held}
    replaced |= {old for old, new in migration_pairs(before) if new is None or new in held}
    for digest in before.names.keys() - held - replaced:
        if digest.startswith(UNREADABLE):
            changes.append(Change(before.names[digest], None, None))
        elif update.gone is None:
            held.add(digest)
        else:
            changes.append(Change(before.names[digest], digest, None))
    after.prefixes = {digest: _as_stored(known[digest], update.store_text) for digest in held if digest in known}
    after.names = _names(before, after, update, held, all_moves)

    unreadable = {digest for digest in before.names if digest.startswith(UNREADABLE)}
    repaired = {path_of(PREFIXES, before.names[digest]) for digest in unreadable - held}
    for test, record in update.records.items() if before.damaged else ():
        if tests_path(test) in before.damaged:
            repaired.add(tests_path(test))
            # Each side of a merge has declared its own changes.
            merged = before.prefixes.keys() if before.damaged[tests_path(test)] == IN_CONFLICT else set()
            changes += [Change(after.names[digest], None, digest) for digest in hashes_of(record) - merged]
    after.damaged = {path: problem for path, problem in before.damaged.items() if path not in repaired}
    return UpdatePlan(after, changes, undeclared)


def _next_record(before: Store, test: str, observed: Record, has_reason: bool) -> Record:
    """A run that was only shorter keeps its record, unless a reason says that it is meant to drop a prefix."""
    recorded = before.tests.get(test)
    if recorded is None or mismatches(recorded, observed, before.prefixes, lambda old, new: 0):
        return observed
    return observed if has_reason and hashes_of(recorded) - hashes_of(observed) else extended(recorded, observed)


def _as_stored(prefix: Prefix, with_text: bool) -> Prefix:
    return prefix if with_text else replace(prefix, entries=tuple(replace(each, text=None) for each in prefix.entries))


def _names(before: Store, after: Store, update: Update, held: set[str], all_moves: list[Move]) -> dict[str, str]:
    holders = defaultdict(list)
    for test in sorted(after.tests):
        for digest in sorted(hashes_of(after.tests[test])):
            holders[digest].append(test)
    inherited = {move.new: before.names[move.old] for move in reversed(all_moves) if move.old in before.names}
    kept = {digest: name for digest, name in before.names.items() if digest in held}
    requested_names, unnamed = {}, {}
    for digest, tests in holders.items():
        prefix = after.prefixes.get(digest)
        ending = "-lead-in" if prefix and prefix.kind == "lead-in" else ""
        marked = [*_marked_names(tests, digest, ending, update)]
        name = kept.get(digest) or inherited.get(digest)
        name = name and _as_file_name(name)
        # Tests that did not run may have a marker with the present name.
        may_rename = digest not in kept or all(test in update.records for test in tests)
        if marked and may_rename and naming.stem(name or "") not in marked:
            kept.pop(digest, None)
            name = marked[0]
        if not name:
            unnamed[digest] = tests[0]
        elif digest not in kept:
            requested_names[digest] = name
    requested_names |= naming.proposed(unnamed, after.prefixes, kept | requested_names, update.source_of)
    return naming.allocate(kept, sorted(requested_names.items(), key=lambda wish: wish[0] not in inherited))


def _marked_names(tests: list[str], digest: str, ending: str, update: Update) -> Iterator[str]:
    for test in tests:
        name, first_prefix = update.requested_names.get(test, (None, ""))
        if name and (ending or digest == first_prefix):
            yield naming.slug(name) + ending


def _as_file_name(name: str) -> str:
    """A name can come from a test file that was edited by hand."""
    return name if name.replace("-", "").replace("_", "").replace("~", "").isalnum() else naming.slug(name)
