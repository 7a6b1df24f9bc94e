"""Finds production's prefixes in the store."""

from pathlib import Path

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._prefix.recipe import Prefix
from prefix_snapshot._store.contents import require_intact
from prefix_snapshot._store.folder import StoreFolder
from prefix_snapshot._store.prefix_diff import prefix_similarity

_MIN_SIMILARITY = 0.3


class GuardedPrefixes:
    """The static prefixes that some test holds."""

    def __init__(self, path: Path) -> None:
        folder = StoreFolder(path)
        store = folder.read()
        require_intact(store.damaged, folder.location)
        if not store.tests:
            raise InputError(f"--snapshots: {path} holds no snapshots. Name the folder that has prefixes/ and tests/")
        held = store.held()
        self.names = store.names
        self._prefixes = {
            digest: prefix for digest, prefix in store.prefixes.items() if digest in held and prefix.kind == "static"
        }
        self._by_content: dict[tuple[str, ...], list[Prefix]] = {}
        for prefix in self._prefixes.values():
            self._by_content.setdefault(_list_block_digests(prefix), []).append(prefix)

    def find(self, prefix: Prefix) -> str | None:
        """Return the hash under which the store holds a request's prefix, or None if the store lacks it."""
        if prefix.hash in self._prefixes:
            return prefix.hash
        # Where either side does not know its markers or its model, the text is all there is to compare.
        for stored in self._by_content.get(_list_block_digests(prefix), ()):
            if stored.approximate or (prefix.approximate and stored.model == prefix.model):
                return stored.hash
        return None

    def find_nearest(self, prefix: Prefix) -> Prefix | None:
        both = self._prefixes | {prefix.hash: prefix}
        score, digest = max(
            ((prefix_similarity(both, stored, prefix.hash), stored) for stored in self._prefixes), default=(0, "")
        )
        return both[digest] if score >= _MIN_SIMILARITY else None


def _list_block_digests(prefix: Prefix) -> tuple[str, ...]:
    return tuple(entry.digest for entry in prefix.blocks)
