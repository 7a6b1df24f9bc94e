"""Looks into a dict and an object alike, and changes neither."""

from collections.abc import Mapping, Sequence, ValuesView
from contextlib import suppress
from typing import Any

from prefix_snapshot._capture.plain import is_mock
from prefix_snapshot._capture.recorder import Unreadable

SCALARS = (str, int, float, bytes, type(None))


def held(value: Any) -> Mapping[Any, Any]:
    """What a dict or an object holds already. No code of the object's runs."""
    kind = type(value)
    if kind is dict or issubclass(kind, Mapping):
        return value  # type: ignore[no-any-return]
    if kind.__dictoffset__ and not issubclass(kind, type):
        with suppress(AttributeError):
            return object.__getattribute__(value, "__dict__")  # type: ignore[no-any-return]
    return {}


def has(value: Any, name: str) -> bool:
    return name in held(value) or hasattr(type(value), name)


def field(value: Any, *names: str) -> Any:
    """The first of them that is set. Only what is declared is asked for, so that a mock makes nothing up."""
    fields = held(value)
    for name in names:
        found = fields.get(name)
        if found is None and fields is not value and hasattr(type(value), name):
            found = getattr(value, name, None)
        if found is not None:
            return found
    return None


def is_list(value: Any) -> bool:
    kind = type(value)
    return kind is list or (issubclass(kind, Sequence | ValuesView) and not issubclass(kind, str | bytes | bytearray))


def is_text(value: Any) -> bool:
    return issubclass(type(value), str)


def require_rereadable(value: Any, name: str) -> None:
    if hasattr(type(value), "__next__") and not is_mock(value):
        raise Unreadable(f"`{name}` is a {type(value).__name__}, which reading would use up")
