"""Remembers which function each of a test's mocks and fakes replaces.

The original function names the positional arguments. If the original is watched, then so is the replacement.
"""

from collections.abc import Sequence
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from prefix_snapshot._capture.code_patching import get_positional_names
from prefix_snapshot._capture.json_data import is_mock
from prefix_snapshot._capture.recorder import report_failures
from prefix_snapshot._capture.watching import watch_replacement

# Every mock has a class of its own. The mock itself cannot be the key, since it would record the `__hash__` call.
_originals_by_mock_class: WeakKeyDictionary[type, tuple[Sequence[str], bool]] = WeakKeyDictionary()


def note_replacement(original: Any, replacement: Any) -> None:
    with report_failures("a call of a patched function"):
        # Autospec wraps its mock in a function.
        mock = vars(replacement).get("mock") if type(replacement) is FunctionType else replacement
        is_watched = watch_replacement(original, None if is_mock(mock) else replacement)
        if is_mock(mock):
            names = get_positional_names(original)
            # A bare mock in a class is not bound to the instance.
            is_unbound = mock is replacement and names[:1] in (("self",), ("cls",))
            _originals_by_mock_class[type(mock)] = (names[1:] if is_unbound else names), is_watched


def describe_original(mock: Any) -> tuple[Sequence[str], bool]:
    """Return the names of the mock's positional arguments, and whether the mock replaces a watched function."""
    if known := _originals_by_mock_class.get(type(mock)):
        return known
    if not (signature := mock.__dict__.get("_spec_signature")):
        return (), False
    names = [
        name for name, parameter in signature.parameters.items() if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
    ]
    return _originals_by_mock_class.setdefault(type(mock), (names, False))
