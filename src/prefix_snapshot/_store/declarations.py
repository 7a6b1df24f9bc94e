"""New declarations, and the earlier ones that may serve again."""

import secrets
from collections.abc import Iterable
from datetime import datetime, timezone

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._prefix.record import UNCACHED
from prefix_snapshot._report.model import Invalidation
from prefix_snapshot._store.moves import Move
from prefix_snapshot._store.naming import slug
from prefix_snapshot._store.records import UNREADABLE, Change, Declaration, Store
from prefix_snapshot._text.credentials import hide_api_keys


def parse_reason(reason: object, where: str) -> str:
    if not isinstance(reason, str) or not reason.strip():
        raise InputError(f"{where} needs a reason: a few words on why the cache has to be written again")
    return hide_api_keys(reason.strip())


def change_for(move: Move, before: Store) -> Change:
    subject = move.subject or move.old
    return Change(before.names.get(subject, UNCACHED), None if move.old.startswith(UNREADABLE) else move.old, move.new)


def new_declaration(reason: str, changes: Iterable[Change], earlier: Iterable[Declaration]) -> tuple[str, Declaration]:
    """The name has a random part, so that two branches never add the same file."""
    declaration = Declaration(
        reason, datetime.now(timezone.utc).date().isoformat(), tuple(sorted(set(changes), key=repr))
    )
    taken = set(earlier)
    while declaration in taken:
        declaration = declaration._replace(repeat=declaration.repeat + 1)
    return f"{declaration.date}-{slug(declaration.changes[0].name)}-{secrets.token_hex(4)}", declaration


def invalidation_row(declaration: Declaration) -> Invalidation:
    names = dict.fromkeys(change.name for change in declaration.changes)
    return Invalidation(declaration.reason, tuple(names), declaration.date)
