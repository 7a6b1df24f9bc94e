"""Works out the store that an update or a prune would leave, and what has to be declared for it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._prefix.record import Record
from prefix_snapshot._store import naming
from prefix_snapshot._store.contents import PREFIXES, TEXTS, build_path, build_tests_path
from prefix_snapshot._store.declarations import change_for
from prefix_snapshot._store.matching import extend_record, find_unmatched
from prefix_snapshot._store.moves import Move, find_moves
from prefix_snapshot._store.records import UNREADABLE, Change, Store, hashes_of
from prefix_snapshot._store.rehashing import (
    add_migration,
    list_migrated_hashes,
    list_unfinished_changes,
    rehash_record,
)
from prefix_snapshot._store.syntax import IN_CONFLICT
from prefix_snapshot._store.text_naming import name_texts


@dataclass(frozen=True)
class Update:
    """What a run wants to write."""

    records: Mapping[str, Record] = field(default_factory=dict)
    prefixes: Mapping[str, Prefix] = field(default_factory=dict)
    """By hash: at least the prefixes that the records refer to."""
    requested_names: Mapping[str, tuple[str | None, str]] = field(default_factory=dict)
    """For each test: the name in its marker, if there is one, and the hash of its first static prefix."""
    rehashed: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For a test with an older record: the hash that each of its prefixes and turns has with placeholders in it."""
    gone: Collection[str] | None = None
    """The tests to prune. None if this is no prune."""
    store_text: bool = True
    has_reason: bool = False
    find_source_file: Callable[[str], str | None] = lambda text: None
    """Returns the project's file that holds a text. A new prefix is named after that file."""


class UpdatePlan(NamedTuple):
    store: Store
    """The store to write. Its `damaged` are the files that the update does not replace."""
    changes: list[Change]
    """The changes that need a new declaration."""
    moves: list[Move]
    """Those of the changes that a test made by sending another prefix."""


def plan_update(before: Store, update: Update) -> UpdatePlan:
    # Tests may send one prefix in two wire formats. Its paths stay those that were stored first.
    has_text = {digest for digest, prefix in before.prefixes.items() if prefix.has_text or not update.store_text}
    known = {**before.prefixes, **update.prefixes, **{digest: before.prefixes[digest] for digest in has_text}}
    recorded = dict(before.tests)
    rehashed_prefixes = set()
    for test, new_hashes in update.rehashed.items():
        if test in recorded:
            rehashed_prefixes |= {(old, new_hashes[old]) for old in hashes_of(recorded[test]) & new_hashes.keys()}
            recorded[test] = rehash_record(recorded[test], new_hashes)

    tests = {test: record for test, record in recorded.items() if test not in (update.gone or ())}
    for test, observed in update.records.items():
        tests[test] = _choose_record(recorded.get(test), observed, before, update.has_reason)
    after = Store(tests=tests, declarations=dict(before.declarations), migrations=dict(before.migrations))
    after.older_tests = before.older_tests - update.records.keys()
    add_migration(after, (Change(before.names[old], old, new) for old, new in rehashed_prefixes))

    moves = [*find_moves(recorded, tests, before.salvaged | known)]
    declared = list_unfinished_changes(before)
    undeclared = [move for move in moves if (move.old, move.new) not in declared]
    changes = [change_for(move, before) for move in undeclared]

    held = after.held()
    replaced = {move.old for move in moves} | {old for old, new in declared if new in held}
    replaced |= {old for old, new in list_migrated_hashes(after) if new is None or new in held}
    for digest in before.names.keys() - held - replaced:
        if digest.startswith(UNREADABLE):
            changes.append(Change(before.names[digest], None, None))
        elif update.gone is None:
            held.add(digest)
        else:
            changes.append(Change(before.names[digest], digest, None))

    predecessors = {new: old for old, new in sorted(rehashed_prefixes)}
    predecessors |= {move.new: move.old for move in reversed(moves) if move.new and move.old in before.names}
    after.prefixes = {digest: known[digest] for digest in held if digest in known}
    if not update.store_text:
        after.prefixes = {digest: prefix.without_text() for digest, prefix in after.prefixes.items()}
    after.names = _name_prefixes(before, after, update, held, predecessors)
    after.text_names = name_texts(before, after, predecessors)
    changes += _repair_damage(before, after, update, held)
    return UpdatePlan(after, changes, undeclared)


def _choose_record(recorded: Record | None, observed: Record, store: Store, has_reason: bool) -> Record:
    """A run that was only shorter keeps its record, unless a reason says that it is meant to drop a prefix."""
    if recorded is None or any(find_unmatched(recorded, observed, store.prefixes)):
        return observed
    return observed if has_reason and hashes_of(recorded) - hashes_of(observed) else extend_record(recorded, observed)


def _repair_damage(before: Store, after: Store, update: Update, held: set[str]) -> list[Change]:
    """Leave in `after` the damage that is not repaired. Return what replacing a file of records has to declare."""
    unreadable = {digest for digest in before.names if digest.startswith(UNREADABLE)}
    repaired = {build_path(PREFIXES, before.names[digest]) for digest in unreadable - held}
    if held.isdisjoint(before.salvaged):
        repaired |= {path for path in before.damaged if path.startswith(f"{TEXTS}/")}
    changes = []
    for test, record in update.records.items() if before.damaged else ():
        if (path := build_tests_path(test)) in before.damaged:
            repaired.add(path)
            # Each side of a merge has declared its own changes.
            merged = before.prefixes.keys() if before.damaged[path] == IN_CONFLICT else set()
            changes += [Change(after.names[digest], None, digest) for digest in hashes_of(record) - merged]
    after.damaged = {path: problem for path, problem in before.damaged.items() if path not in repaired}
    return changes


def _name_prefixes(
    before: Store, after: Store, update: Update, held: set[str], predecessors: Mapping[str, str]
) -> dict[str, str]:
    """A marker's name comes first, then the prefix's own name or its predecessor's, and then a new one."""
    tests_by_hash = defaultdict(list)
    for test in sorted(after.tests):
        for digest in sorted(hashes_of(after.tests[test])):
            tests_by_hash[digest].append(test)
    kept = {digest: name for digest, name in before.names.items() if digest in held}
    requested, unnamed = {}, {}
    for digest, tests in tests_by_hash.items():
        prefix = after.prefixes.get(digest)
        ending = "-lead-in" if prefix and prefix.kind == "lead-in" else ""
        marked = [*_list_marked_names(tests, digest, ending, update)]
        name = kept.get(digest) or before.names.get(predecessors.get(digest, ""))
        name = name and naming.to_file_name(name)
        # Tests that did not run may have a marker with the present name.
        may_rename = digest not in kept or all(test in update.records for test in tests)
        if marked and may_rename and naming.strip_number(name or "") not in marked:
            kept.pop(digest, None)
            name = marked[0]
        if not name:
            unnamed[digest] = tests
        elif digest not in kept:
            requested[digest] = name
    requested |= naming.propose_names(unnamed, after.prefixes, kept | requested, update.find_source_file)
    return naming.allocate_names(kept, sorted(requested.items(), key=lambda item: item[0] not in predecessors))


def _list_marked_names(tests: list[str], digest: str, ending: str, update: Update) -> Iterator[str]:
    for test in tests:
        name, first_prefix = update.requested_names.get(test, (None, ""))
        if name and (ending or digest == first_prefix):
            yield naming.slugify(name) + ending
