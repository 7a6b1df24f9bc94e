"""Follows a watched name to the fake that `monkeypatch` puts in its place."""

import functools
import inspect
from typing import Any

import pytest

from prefix_snapshot._capture.replacements import note_replacement


def follow_monkeypatch(config: pytest.Config) -> None:
    original: Any = pytest.MonkeyPatch.setattr

    @functools.wraps(original)
    def setattr_and_note(monkeypatch: Any, *args: Any, **kwargs: Any) -> None:
        __tracebackhide__ = True
        original(monkeypatch, *args, **kwargs)
        owner, name, replaced = monkeypatch._setattr[-1]
        note_replacement(replaced, inspect.getattr_static(owner, name, None))

    patch = pytest.MonkeyPatch()
    patch.setattr(pytest.MonkeyPatch, "setattr", setattr_and_note)
    config.add_cleanup(patch.undo)
