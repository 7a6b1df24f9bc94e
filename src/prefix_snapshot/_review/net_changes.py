"""Describes and prices all that differs between the stores of a base and those of a head."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._cost.changes import list_caching_changes
from prefix_snapshot._cost.pricing import ChangePricer, list_cost_notes
from prefix_snapshot._cost.profile import TrafficProfile
from prefix_snapshot._report.change_cost import ChangeCost, PrefixCost
from prefix_snapshot._report.model import Invalidation, Report
from prefix_snapshot._report.text import truncate_lines
from prefix_snapshot._store.declarations import invalidation_row
from prefix_snapshot._store.edits.markers import describe_breakpoints
from prefix_snapshot._store.gate import Stores, declarations_only_in, find_undeclared, merge_stores
from prefix_snapshot._store.lost_caching import GainsTestInput
from prefix_snapshot._store.records import Change, Declaration, Store
from prefix_snapshot._store.rehashing import list_migrated_hashes, rehash_record
from prefix_snapshot._store.store_changes import StoreChanges


def review_stores(
    bases: Stores,
    heads: Stores,
    profiles: Mapping[str, TrafficProfile],
    gains_test_input: GainsTestInput,
    present: Callable[[Finding], Finding],
) -> Report:
    """Return a report whose findings are the undeclared changes. `profiles` are by the folder of the head's store."""
    base, head = merge_stores(bases.values()), merge_stores(heads.values())
    changes, report = StoreChanges(base, head, gains_test_input), Report()
    for missing in find_undeclared(bases, heads):
        finding = present(replace(changes.describe(missing.change, missing.test), source=missing.test, fix=""))
        report.findings.append(replace(finding, message=f"{finding.message}, with no declaration"))

    reverts = map(_reverse, declarations_only_in(base, head) if head.tests else ())
    for declaration in [*sorted(declarations_only_in(head, base), key=lambda declared: declared.date), *reverts]:
        described = [
            replace(present(finding), severity="warning", fix="") for finding in changes.describe_declared(declaration)
        ]
        report.invalidations += [_add_changes(declaration, described)] if described else []

    rows: list[PrefixCost] = []
    days = []
    for folder, store in heads.items():
        before, profile = _follow_migrations(bases.get(folder, base), store), profiles.get(folder)
        gone = before.tests.keys() - store.tests.keys()
        if cost := ChangePricer(before, profile, gains_test_input).price(store.tests, store.prefixes, gone):
            rows += cost.prefixes
            days += [profile.until] if profile else []
            report.notes += list_cost_notes(cost, profile, before)
        report.other_changes += dict.fromkeys(_list_other_changes(before, store, gone)) if bases else ()
    report.cost = ChangeCost(tuple(rows), min(days, default=None)) if rows else None
    return report


def _reverse(declaration: Declaration) -> Declaration:
    changes = tuple(Change(name, new, old) for name, old, new in declaration.changes if old)
    return declaration._replace(reason=f"Reverts: {declaration.reason}", changes=changes)


def _add_changes(declaration: Declaration, findings: list[Finding]) -> Invalidation:
    changed = {finding.prefix for finding in findings}
    row = invalidation_row(declaration)
    return row._replace(
        subjects=tuple(name for name in row.subjects if name in changed) or row.subjects, changes=tuple(findings)
    )


def _follow_migrations(base: Store, head: Store) -> Store:
    """Return the base with the hashes that an upgrade has given its prefixes since. An upgrade costs nothing."""
    migrated = list_migrated_hashes(head) - list_migrated_hashes(base)
    new_hashes = {old: new for old, new in migrated if old in base.prefixes and new and new in head.prefixes and old}
    return replace(
        base,
        tests={test: rehash_record(record, new_hashes) for test, record in base.tests.items()},
        prefixes=base.prefixes | {new: head.prefixes[new] for new in new_hashes.values()},
        names=base.names | {new: base.names[old] for old, new in new_hashes.items()},
    )


def _list_other_changes(before: Store, after: Store, gone: set[str]) -> Iterator[str]:
    """Yield the changes that need no declaration."""
    successors = set()
    for _, old, new in list_caching_changes(before, after.tests, before.prefixes | after.prefixes, gone):
        successors |= {new.static, new.lead_in if old.lead_in else None}
        if old.messages and new.messages and new.messages.cached and new.static in after.names:
            what = describe_breakpoints(old.messages, new.messages)
            what = what or ("" if old.messages.cached else "later requests now cache their messages")
            yield from [f"{after.names[new.static]}: {what}"] if what else []
    added = {after.names[digest] for digest in after.prefixes.keys() - before.prefixes.keys() - successors}
    if names := sorted(added - set(before.names.values())):
        yield f"newly guarded: {', '.join(truncate_lines(names, limit=10))}"
