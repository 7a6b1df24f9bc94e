"""Converts between a store and its files' contents, whether those are on disk or in a commit."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._prefix.recipe import text_digest
from prefix_snapshot._store import SUFFIX, formats
from prefix_snapshot._store.naming import seniority, slug
from prefix_snapshot._store.records import UNREADABLE, Store, module_of
from prefix_snapshot._store.syntax import Damaged, NewerFormat

FOLDERS = INVALIDATIONS, MIGRATIONS, PREFIXES, TESTS = "invalidations", "migrations", "prefixes", "tests"
"""In the order in which an update writes them, so that no file ever refers to one that is not there yet."""

Contents = Mapping[str, bytes]
"""By path within the store, such as `prefixes/agent.prefixsnap`."""


def path_of(folder: str, name: str) -> str:
    return f"{folder}/{name}.{SUFFIX}"


def tests_path(test: str) -> str:
    """The hash keeps apart modules whose paths are long, or differ only in case or punctuation."""
    module = module_of(test)
    return path_of(TESTS, f"{slug(module.rpartition('/')[2].removesuffix('.py'))}-{text_digest(module)[:8]}")


def store_of(contents: Contents, location: str) -> Store:
    """Damage is left in `Store.damaged` for the caller to judge. A newer format is an error at once."""
    store = Store()
    hashes: dict[str, str] = {}

    def hash_of(name: str) -> str:
        if name not in hashes:
            store.damaged.setdefault(path_of(PREFIXES, name), "it is missing, though tests refer to it")
            hashes[name] = UNREADABLE + name
            store.names[hashes[name]] = name
        return hashes[name]

    for name, path in _files(contents, PREFIXES):
        with _reading(store, path, location):
            prefix = formats.parse_prefix(contents[path])
            hashes[name] = prefix.hash
            store.prefixes.setdefault(prefix.hash, prefix)
            store.names.setdefault(prefix.hash, name)
        hash_of(name)
    for _, path in _files(contents, TESTS):
        with _reading(store, path, location):
            module = formats.parse_tests(contents[path], hash_of)
            if twice := module.tests.keys() & store.tests.keys():
                raise Damaged(f"another file has a record of {min(twice)} too")
            store.tests |= module.tests
    for name, path in _files(contents, MIGRATIONS):
        with _reading(store, path, location):
            store.migrations[name] = formats.parse_migration(contents[path])
    for name, path in _files(contents, INVALIDATIONS):
        with _reading(store, path, location):
            store.declarations[name] = formats.parse_declaration(contents[path])
    return store


def contents_of(store: Store) -> dict[str, bytes]:
    modules: defaultdict[str, list[str]] = defaultdict(list)
    for test, record in store.tests.items():
        if record:
            modules[module_of(test)].append(test)
    return {
        **{path_of(INVALIDATIONS, name): formats.render_declaration(each) for name, each in store.declarations.items()},
        **{path_of(MIGRATIONS, name): formats.render_migration(each) for name, each in store.migrations.items()},
        **{
            path_of(PREFIXES, store.names[digest]): formats.render_prefix(each)
            for digest, each in store.prefixes.items()
        },
        **{tests_path(module): formats.render_tests(tests, store) for module, tests in modules.items()},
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


def _files(contents: Contents, folder: str) -> list[tuple[str, str]]:
    paths = [path for path in contents if path.startswith(f"{folder}/")]
    named = [(path.removeprefix(f"{folder}/").removesuffix(f".{SUFFIX}"), path) for path in paths]
    return sorted(named, key=lambda pair: seniority(pair[0]))


@contextmanager
def _reading(store: Store, path: str, location: str) -> Iterator[None]:
    try:
        yield
    except NewerFormat as problem:
        raise InputError(f"cannot read {location}/{path}: {problem}. Upgrade pytest-prefix-snapshot") from None
    except Damaged as problem:
        store.damaged[path] = str(problem)
