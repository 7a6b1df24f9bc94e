"""Makes declarations: the committed reasons for which a cached prefix changes."""

import secrets
from collections.abc import Iterable, Mapping
from datetime import datetime, timezone

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._prefix.record import UNCACHED
from prefix_snapshot._report.model import Invalidation
from prefix_snapshot._store.line_digests import digest_changed_lines
from prefix_snapshot._store.moves import Move
from prefix_snapshot._store.naming import slugify
from prefix_snapshot._store.records import UNREADABLE, Change, Declaration, Store
from prefix_snapshot._text.credentials import hide_api_keys
from prefix_snapshot._text.secrets import hide_secrets


def parse_reason(reason: object, where: str) -> str:
    if not isinstance(reason, str) or not reason.strip():
        raise InputError(f"{where} needs a reason: a few words on why the cache has to be written again")
    return hide_api_keys(hide_secrets(reason.strip()))


def change_for(move: Move, before: Store) -> Change:
    subject = move.subject or move.old
    return Change(before.names.get(subject, UNCACHED), None if move.old.startswith(UNREADABLE) else move.old, move.new)


def new_declaration(
    reason: str, changes: Iterable[Change], prefixes: Mapping[str, Prefix], earlier: Iterable[Declaration]
) -> tuple[str, Declaration]:
    """Return a file name and a declaration. The name has a random part, so two branches never add the same file."""
    listed = tuple(sorted(set(changes), key=repr))
    edited = [(prefixes[old], prefixes[new]) for _, old, new in listed if old and new and prefixes.keys() >= {old, new}]
    today = datetime.now(timezone.utc).date().isoformat()
    declaration = Declaration(reason, today, listed, 1, *digest_changed_lines(edited))
    taken = set(earlier)
    while declaration in taken:
        declaration = declaration._replace(repeat=declaration.repeat + 1)
    return f"{declaration.date}-{slugify(declaration.changes[0].name)}-{secrets.token_hex(4)}", declaration


def invalidation_row(declaration: Declaration) -> Invalidation:
    names = dict.fromkeys(change.name for change in declaration.changes)
    return Invalidation(declaration.reason, tuple(names), declaration.date)
