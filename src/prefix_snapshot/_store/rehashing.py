"""Hashes that changed although the request did not, as in an upgrade. Such a change is no edit, and needs no reason.

They are listed in `migrations/`, so that the gate and the earlier declarations can follow them.
"""

from collections.abc import Iterable, Mapping

from prefix_snapshot._prefix.prefix import text_digest
from prefix_snapshot._prefix.record import Record, condense_record
from prefix_snapshot._store.records import Change, Declaration, Store

HashPair = tuple[str | None, str | None]
"""An old hash and the new one."""


def list_migrated_hashes(store: Store) -> set[HashPair]:
    return {(old, new) for changes in store.migrations.values() for _, old, new in changes}


def add_migration(store: Store, changes: Iterable[Change]) -> None:
    """The file is named after its content, so two branches that migrate the same prefixes do not conflict."""
    known = list_migrated_hashes(store)
    if listed := sorted({change for change in changes if change[1:] not in known}, key=repr):
        store.migrations[f"upgrade-{text_digest(repr(listed))[:8]}"] = tuple(listed)


def follow_migrations(store: Store) -> dict[str, Declaration]:
    """Return the declarations with each hash that has left the store replaced by the hash it was migrated to."""
    successors = {old: new for old, new in sorted(list_migrated_hashes(store), key=repr) if old and new}

    def follow(digest: str | None) -> str | None:
        for _ in successors:
            if digest not in successors or digest in store.prefixes:
                break
            digest = successors[digest]
        return digest

    return {
        name: declaration._replace(
            changes=tuple(Change(prefix, follow(old), follow(new)) for prefix, old, new in declaration.changes)
        )
        for name, declaration in store.declarations.items()
    }


def list_unfinished_changes(store: Store) -> set[HashPair]:
    """Return the declared changes whose old and new prefix are both stored, because an update ran only some tests."""
    migrated = [(old, new) for old, new in list_migrated_hashes(store) if old and new]

    def find_stored_forms(digest: str | None) -> set[str]:
        return store.prefixes.keys() & {digest or "", *(form for pair in migrated if digest in pair for form in pair)}

    return {
        (one, other)
        for declaration in store.declarations.values()
        for _, old, new in declaration.changes
        for one in find_stored_forms(old)
        for other in find_stored_forms(new)
    }


def rehash_record(record: Record, new_hashes: Mapping[str, str]) -> Record:
    """Return a record with other hashes for some of its prefixes and turns."""

    def rehash(digests: Iterable[str]) -> tuple[str, ...]:
        return tuple(new_hashes.get(digest, digest) for digest in digests)

    conversations = []
    for conversation in record:
        if messages := conversation.messages:
            lead_in = messages.lead_in and new_hashes.get(messages.lead_in, messages.lead_in)
            messages = messages._replace(
                lead_in=lead_in, opening=rehash(messages.opening), turns=rehash(messages.turns)
            )
        conversations.append(conversation._replace(prefixes=rehash(conversation.prefixes), messages=messages))
    return condense_record(conversations)
