"""Keeps pytest from rewriting this package's modules, which hold no assertion.

It would compile each of them again, ignoring the installed bytecode: a quarter of a second in every fresh CI job.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


class _OwnModules:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, path, target) if name.startswith("prefix_snapshot.") else None


@contextmanager
def as_installed() -> Iterator[None]:
    sys.meta_path.insert(0, finder := _OwnModules())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
