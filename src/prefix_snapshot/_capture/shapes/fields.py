"""Reads the fields of dicts and of objects in the same way, without changing either."""

from collections.abc import Mapping, Sequence, ValuesView
from contextlib import suppress
from dis import get_instructions
from functools import cached_property, lru_cache
from inspect import getattr_static
from types import CodeType, MemberDescriptorType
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
            declared = getattr(type(value), name)
            # Reading a cached property would fix its value earlier than the application does.
            field_value = declared.func(value) if type(declared) is cached_property else getattr(value, name, None)
        if field_value is not None:
            return field_value
    return None


def peek_field(value: Any, name: str) -> Any:
    """Return a field, unless reading it could have an effect, as a property that runs a query has."""
    fields = get_stored_fields(value)
    if fields is value or name in fields:
        return fields.get(name)
    declared = getattr_static(type(value), name, None)
    is_plain = type(declared) is MemberDescriptorType or not hasattr(type(declared), "__get__")
    is_plain = is_plain or type(declared).__name__ == "_tuplegetter" or _only_returns_field(declared, type(value))
    return getattr(value, name, None) if is_plain and declared is not None else None


@lru_cache(maxsize=1024)
def _is_plain_getter(code: CodeType, owner: type) -> bool:
    only_loads = all(step.opname.startswith(("LOAD_", "RETURN_", "RESUME", "NOP")) for step in get_instructions(code))
    return only_loads and not any(
        isinstance(getattr_static(owner, name, None), property | cached_property) for name in code.co_names
    )


def _only_returns_field(declared: Any, owner: type) -> bool:
    """Whether it is a property such as `return self._role` or `return Role.USER`."""
    code = getattr(declared.fget, "__code__", None) if type(declared) is property else None
    return code is not None and _is_plain_getter(code, owner)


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
