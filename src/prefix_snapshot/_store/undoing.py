"""Finds the declarations that an update takes back. One that was never committed needs no second one to undo it."""

from collections.abc import Callable, Collection, Mapping

from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._store.declarations import new_declaration
from prefix_snapshot._store.moves import find_moves
from prefix_snapshot._store.records import CACHED_MESSAGES, Change, Store
from prefix_snapshot._store.update import UpdatePlan


def withdraw_undone(plan: UpdatePlan, before: Store, list_uncommitted: Callable[[], Collection[str]]) -> UpdatePlan:
    """Return the plan without the changes that only undo uncommitted ones, and drop those from its store."""
    prefixes = before.prefixes | plan.store.prefixes
    backwards = [*find_moves(plan.store.tests, before.tests, prefixes)] if before.declarations else []
    uncommitted = sorted(before.declarations.keys() & list_uncommitted()) if backwards else []
    declared = [change for name in uncommitted for change in before.declarations[name].changes]
    undone: set[Change] = set()
    excused = set()
    for move in backwards:
        is_about_messages = move.old == CACHED_MESSAGES
        candidates = [step for step in declared if not is_about_messages or step.name == plan.store.names[move.subject]]
        # While another test still sends the edited prefix, its declaration is needed.
        if move.new not in plan.store.held() and (steps := _find_steps(move.old, move.new, candidates)):
            undone.update(steps)
            excused.add((move.new, move.old))
    for name in uncommitted:
        _drop_changes(plan.store, name, undone, prefixes)
    changes = [change for change in plan.changes if (change.old, change.new) not in excused]
    return UpdatePlan(plan.store, changes, [move for move in plan.moves if (move.old, move.new) not in excused])


def _find_steps(start: str | None, end: str | None, declared: list[Change]) -> list[Change]:
    """Return declared changes that lead from one hash to another, or none if there are no such."""
    routes: dict[str | None, list[Change]] = {start: []}
    while new_steps := [step for step in declared if step.old and step.old in routes and step.new not in routes]:
        routes |= {step.new: [*routes[step.old], step] for step in new_steps}
    return routes.get(end, [])


def _drop_changes(store: Store, name: str, undone: set[Change], prefixes: Mapping[str, Prefix]) -> None:
    declaration = store.declarations[name]
    if undone.isdisjoint(declaration.changes):
        return
    del store.declarations[name]
    if rest := [change for change in declaration.changes if change not in undone]:
        # A declaration's file is never edited, so what is left of it gets a new one.
        new_name, shorter = new_declaration(declaration.reason, rest, prefixes, store.declarations.values())
        store.declarations[new_name] = declaration._replace(changes=shorter.changes)
