"""Wraps methods of third-party classes, in a way that can be undone."""

import functools
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from prefix_snapshot._capture.imports import Undo

Method = Callable[..., Any]
_WRAPPED_MARKER = "_prefix_snapshot_wrapped"


def wrap_methods(module: ModuleType, wrappers: dict[str, Callable[[Method], Method]]) -> Undo:
    """Wrap methods in a module, and return a function that restores the originals.

    `wrappers` maps each "Class.method" to a decorator. A method that is missing or already wrapped is skipped.
    """
    originals = []
    for target, wrap in wrappers.items():
        class_name, name = target.split(".")
        owner = getattr(module, class_name, None)
        original = getattr(owner, name, None)
        # Suites put stub modules in an SDK's place, and `httpx2.alias_httpx()` gives one class two names.
        if isinstance(original, FunctionType) and not hasattr(original, _WRAPPED_MARKER):
            wrapper = functools.wraps(original)(wrap(original))
            setattr(wrapper, _WRAPPED_MARKER, True)
            setattr(owner, name, wrapper)
            originals.append((owner, name, original))

    def undo() -> None:
        for owner, name, original in originals:
            setattr(owner, name, original)

    return undo
