"""Wraps methods of other people's classes, reversibly."""

import functools
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from prefix_snapshot._capture.imports import Undo

Method = Callable[..., Any]
_MARK = "_prefix_snapshot_seam"


def wrap_methods(module: ModuleType, wrappers: dict[str, Callable[[Method], Method]]) -> Undo:
    """Replace each `Class.method` of the module with what its wrapper makes of it."""
    originals = []
    for target, wrap in wrappers.items():
        class_name, name = target.split(".")
        owner = getattr(module, class_name, None)
        original = getattr(owner, name, None)
        # Suites put stub modules in an SDK's place, and `httpx2.alias_httpx()` gives one class two names.
        if isinstance(original, FunctionType) and not hasattr(original, _MARK):
            wrapper = functools.wraps(original)(wrap(original))
            setattr(wrapper, _MARK, True)
            setattr(owner, name, wrapper)
            originals.append((owner, name, original))

    def undo() -> None:
        for owner, name, original in originals:
            setattr(owner, name, original)

    return undo
