"""Remembers what a test's mocks and fakes replace. That names their positional arguments, and may be watched."""

from collections.abc import Sequence
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from prefix_snapshot._capture.diverting import positional_names
from prefix_snapshot._capture.plain import is_mock
from prefix_snapshot._capture.recorder import reporting_failure
from prefix_snapshot._capture.watching import watch_replacement

# By a mock's class, which it shares with no other. Hashing the mock would be a call that it records.
_replaced: WeakKeyDictionary[type, tuple[Sequence[str], bool]] = WeakKeyDictionary()


def note_replacement(original: Any, replacement: Any) -> None:
    with reporting_failure("a call of a patched function"):
        # Autospec wraps its mock in a function.
        mock = vars(replacement).get("mock") if type(replacement) is FunctionType else replacement
        is_watched = watch_replacement(original, None if is_mock(mock) else replacement)
        if is_mock(mock):
            names = positional_names(original)
            # A bare mock in a class is not bound to the instance.
            is_unbound = mock is replacement and names[:1] in (("self",), ("cls",))
            _replaced[type(mock)] = names[is_unbound:], is_watched


def replaced_by(mock: Any) -> tuple[Sequence[str], bool]:
    """The names of the mock's positional arguments, and whether it stands for a watched function."""
    if known := _replaced.get(type(mock)):
        return known
    if not (signature := mock.__dict__.get("_spec_signature")):
        return (), False
    names = [name for name, each in signature.parameters.items() if each.kind <= each.POSITIONAL_OR_KEYWORD]
    return _replaced.setdefault(type(mock), (names, False))
