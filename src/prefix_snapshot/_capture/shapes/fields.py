"""Reads the fields of dicts and of objects in the same way, without changing either."""

from collections.abc import Mapping, Sequence, ValuesView
from contextlib import suppress
from typing import Any

from prefix_snapshot._capture.json_data import is_mock
from prefix_snapshot._capture.recorder import UnreadableRequestError

SCALARS = (str, int, float, bytes, type(None))


def get_stored_fields(value: Any) -> Mapping[Any, Any]:
    """Return a mapping itself, or an object's `__dict__`, without running any of the object's code."""
    value_type = type(value)
    if value_type is dict or issubclass(value_type, Mapping):
        return value  # type: ignore[no-any-return]
    if value_type.__dictoffset__ and not issubclass(value_type, type):
        with suppress(AttributeError):
            return object.__getattribute__(value, "__dict__")  # type: ignore[no-any-return]
    return {}


def has_field(value: Any, name: str) -> bool:
    """Return whether the value stores the field, or the value's class declares it."""
    return name in get_stored_fields(value) or hasattr(type(value), name)


def get_field(value: Any, *names: str) -> Any:
    """Return the first of the named fields that is not None.

    Only stored or declared fields are read, so that a mock does not create new attributes.
    """
    fields = get_stored_fields(value)
    for name in names:
        field_value = fields.get(name)
        if field_value is None and fields is not value and hasattr(type(value), name):
            field_value = getattr(value, name, None)
        if field_value is not None:
            return field_value
    return None


def is_list(value: Any) -> bool:
    """Return whether the value is a sequence other than text or bytes, or is a dict's values."""
    value_type = type(value)
    return value_type is list or (
        issubclass(value_type, Sequence | ValuesView) and not issubclass(value_type, str | bytes | bytearray)
    )


def is_text(value: Any) -> bool:
    return issubclass(type(value), str)


def require_rereadable(value: Any, name: str) -> None:
    """Raise `UnreadableRequestError` for an iterator, since reading an iterator would use it up."""
    if hasattr(type(value), "__next__") and not is_mock(value):
        raise UnreadableRequestError(f"`{name}` is a {type(value).__name__}, which reading would use up")
