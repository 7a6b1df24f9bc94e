"""Finds production's prefixes in the store."""

from pathlib import Path

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._prefix.prefix import LOCAL_PLACEHOLDER, Prefix, PrefixEntry
from prefix_snapshot._store.contents import require_intact
from prefix_snapshot._store.folder import StoreFolder
from prefix_snapshot._store.pairing import compare_prefixes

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
        self._with_placeholders = [
            prefix
            for prefix in self._prefixes.values()
            if any(LOCAL_PLACEHOLDER.search(entry.text or "") for entry in prefix.blocks)
        ]
        self._by_content: dict[tuple[str, ...], list[Prefix]] = {}
        for prefix in self._prefixes.values():
            self._by_content.setdefault(_list_block_digests(prefix), []).append(prefix)

    def find(self, prefix: Prefix) -> str | None:
        """Return the hash under which the store holds a request's prefix, or None if the store lacks it."""
        if prefix.hash in self._prefixes:
            return prefix.hash
        candidates = self._by_content.get(_list_block_digests(prefix), [])
        for stored in [*candidates, *(stored for stored in self._with_placeholders if _fills_in(stored, prefix))]:
            # Where either side does not know its markers or its model, the text is all there is to compare.
            if stored.approximate or (prefix.approximate and stored.model == prefix.model):
                return stored.hash
            if stored not in candidates and _describe_frame(stored) == _describe_frame(prefix):
                return stored.hash
        return None

    def find_nearest(self, prefix: Prefix) -> Prefix | None:
        nearest = max(self._prefixes.values(), key=lambda stored: compare_prefixes(stored, prefix), default=None)
        return nearest if nearest and compare_prefixes(nearest, prefix) >= _MIN_SIMILARITY else None


def _describe_frame(prefix: Prefix) -> object:
    """Return all of a prefix but the text of its blocks."""
    return prefix.model, prefix.settings, [(entry.label, entry.markers) for entry in prefix.blocks]


def _fills_in(stored: Prefix, sent: Prefix) -> bool:
    """Whether a prefix has the stored text, with any value within its line in the place of each placeholder."""
    return len(stored.blocks) == len(sent.blocks) and all(map(_entry_fills_in, stored.blocks, sent.blocks))


def _entry_fills_in(stored: PrefixEntry, sent: PrefixEntry) -> bool:
    if stored.digest == sent.digest:
        return True
    templates, lines = (stored.text or "").split("\n"), (sent.text or "").split("\n")
    return stored.text is not None and len(templates) == len(lines) and all(map(_line_fills_in, templates, lines))


def _line_fills_in(template: str, line: str) -> bool:
    first, *others = LOCAL_PLACEHOLDER.split(template)
    if not others or not line.startswith(first):
        return template == line
    position = len(first)
    for fixed in others[:-1]:
        if (position := line.find(fixed, position + 1)) < 0:
            return False
        position += len(fixed)
    return line.endswith(others[-1]) and len(line) - len(others[-1]) > position


def _list_block_digests(prefix: Prefix) -> tuple[str, ...]:
    return tuple(entry.digest for entry in prefix.blocks)
