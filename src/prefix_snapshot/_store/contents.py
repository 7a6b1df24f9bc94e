"""Converts between a store and the contents of its files, whether those are on disk or in a commit."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._prefix.prefix import text_digest
from prefix_snapshot._store import SUFFIX, formats
from prefix_snapshot._store.migration import NewerFormat, migrate_prefix, migrate_records, parse_file
from prefix_snapshot._store.naming import slugify, sort_key
from prefix_snapshot._store.records import UNREADABLE, Change, Store, module_of
from prefix_snapshot._store.rehashing import add_migration, follow_migrations
from prefix_snapshot._store.syntax import DamagedFile, Item, read_field, salvage_text

FOLDERS = "invalidations", "migrations", "texts", "prefixes", "tests"
"""In the order in which an update writes them, so that no file ever refers to a file that is not there yet."""
INVALIDATIONS, MIGRATIONS, TEXTS, PREFIXES, TESTS = FOLDERS

Contents = Mapping[str, bytes]
"""By path within the store, such as `prefixes/agent.prefixsnap`."""


def build_path(folder: str, name: str) -> str:
    return f"{folder}/{name}.{SUFFIX}"


def build_tests_path(test: str) -> str:
    """The hash keeps apart modules whose paths are long, or differ only in case or punctuation."""
    module = module_of(test)
    return build_path(TESTS, f"{slugify(module.rpartition('/')[2].removesuffix('.py'))}-{text_digest(module)[:8]}")


def parse_store(contents: Contents, location: str) -> Store:
    """Damage is left in `Store.damaged` for the caller to judge. A newer format raises `InputError`."""
    return _StoreParser(contents, location).parse()


def render_store(store: Store) -> dict[str, bytes]:
    contents = {}
    for name, declaration in store.declarations.items():
        contents[build_path(INVALIDATIONS, name)] = formats.render_declaration(declaration)
    for name, changes in store.migrations.items():
        contents[build_path(MIGRATIONS, name)] = formats.render_migration(changes)

    entries = [entry for prefix in store.prefixes.values() for entry in prefix.entries]
    texts = {entry.digest: entry.text for entry in sorted(entries, key=lambda entry: entry.text is not None)}
    for digest, text in texts.items():
        contents[build_path(TEXTS, store.text_names[digest])] = formats.render_text(digest, text)
    for digest, prefix in store.prefixes.items():
        contents[build_path(PREFIXES, store.names[digest])] = formats.render_prefix(prefix, store.text_names)

    modules: defaultdict[str, list[str]] = defaultdict(list)
    for test, record in store.tests.items():
        if record:
            modules[module_of(test)].append(test)
    return contents | {
        build_tests_path(module): formats.render_tests(tests, store) for module, tests in modules.items()
    }


def require_intact(damaged: Mapping[str, str], location: str) -> None:
    if not damaged:
        return
    path = min(damaged)
    others = f" ({len(damaged) - 1} more cannot be read either)" if len(damaged) > 1 else ""
    remedy = "Restore it from git"
    if not path.startswith((INVALIDATIONS, MIGRATIONS)):
        remedy += ', or replace it by running all its tests with --prefix-snapshot-update --prefix-reason "why"'
    raise InputError(f"cannot read {location}/{path}: {damaged[path]}{others}. {remedy}")


class _StoreParser:
    def __init__(self, contents: Contents, location: str) -> None:
        self._contents, self._location = contents, location
        self._store = Store()
        self._texts_by_name: dict[str, formats.StoredText] = {}
        self._hashes_by_name: dict[str, str] = {}
        self._rehashed: list[Change] = []

    def parse(self) -> Store:
        store = self._store
        for name, path in self._list_files(TEXTS):
            with self._noting_damage(path):
                self._texts_by_name[name] = formats.parse_text(parse_file(self._contents[path]).items)
            if path in store.damaged:
                self._texts_by_name[name] = UNREADABLE + name, salvage_text(self._contents[path])
            store.text_names.setdefault(self._texts_by_name[name][0], name)
        for name, path in self._list_files(PREFIXES):
            with self._noting_damage(path):
                self._read_prefix(name, path)
            self._hashes_by_name.setdefault(name, UNREADABLE + name)
            store.names.setdefault(self._hashes_by_name[name], name)
        for _, path in self._list_files(TESTS):
            with self._noting_damage(path):
                self._read_tests(path)
        for name, path in self._list_files(MIGRATIONS):
            with self._noting_damage(path):
                store.migrations[name] = formats.parse_changes(parse_file(self._contents[path]).items)
        for name, path in self._list_files(INVALIDATIONS):
            with self._noting_damage(path):
                store.declarations[name] = formats.parse_declaration(parse_file(self._contents[path]).items)
        add_migration(store, self._rehashed)
        store.declarations = follow_migrations(store)
        return store

    def _read_prefix(self, name: str, path: str) -> None:
        file = parse_file(self._contents[path])
        if file.is_older:
            stored_hash, prefix = migrate_prefix(file.items)
            self._rehashed += [Change(name, stored_hash, prefix.hash)] if stored_hash != prefix.hash else []
        else:
            prefix = formats.parse_prefix(file.items, self._find_text)
        if any(entry.digest.startswith(UNREADABLE) for entry in prefix.entries):
            self._store.salvaged[UNREADABLE + name] = prefix
        else:
            self._hashes_by_name[name] = prefix.hash
            self._store.prefixes.setdefault(prefix.hash, prefix)

    def _read_tests(self, path: str) -> None:
        file = parse_file(self._contents[path])
        records = formats.parse_tests(file.items, self._find_hash)
        records = migrate_records(records) if file.is_older else records
        if twice := records.tests.keys() & self._store.tests.keys():
            raise DamagedFile(f"another file has a record of {min(twice)} too")
        self._store.tests |= records.tests
        self._store.older_tests |= records.older_tests

    def _find_text(self, part: Item) -> formats.StoredText:
        if (name := read_field(part.members, "text", str)) not in self._texts_by_name:
            self._store.damaged.setdefault(build_path(TEXTS, name), "it is missing, though prefixes refer to it")
        return self._texts_by_name.get(name, (UNREADABLE + name, None))

    def _find_hash(self, name: str) -> str:
        if name not in self._hashes_by_name:
            self._store.damaged.setdefault(build_path(PREFIXES, name), "it is missing, though tests refer to it")
            self._hashes_by_name[name] = UNREADABLE + name
            self._store.names[UNREADABLE + name] = name
        return self._hashes_by_name[name]

    def _list_files(self, folder: str) -> list[tuple[str, str]]:
        """Return each file's name and path. Some file systems hand back a name in another Unicode normal form."""
        paths = [path for path in self._contents if path.startswith(f"{folder}/")]
        names = [unicodedata.normalize("NFC", path[len(folder) + 1 :].removesuffix(f".{SUFFIX}")) for path in paths]
        return sorted(zip(names, paths, strict=True), key=lambda file: sort_key(file[0]))

    @contextmanager
    def _noting_damage(self, path: str) -> Iterator[None]:
        try:
            yield
        except NewerFormat as problem:
            raise InputError(
                f"cannot read {self._location}/{path}: {problem}. Upgrade pytest-prefix-snapshot"
            ) from None
        except DamagedFile as problem:
            self._store.damaged[path] = str(problem)
