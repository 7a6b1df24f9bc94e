"""Copies Python values into the JSON data that an SDK would send for them."""

import base64
import dataclasses
import json
from collections.abc import Callable, Mapping, MappingView, Sequence, Set
from datetime import date
from enum import Enum
from pathlib import Path
from types import SimpleNamespace
from typing import Any

MOCK_PLACEHOLDER = "<mock>"
_SCALARS = frozenset({str, int, float, bool, type(None)})


def is_mock(value: object) -> bool:
    """Return whether the value is a mock. The real type is checked, since a mock with a spec fools `isinstance`."""
    return hasattr(type(value), "_extract_mock_name")


def is_omitted(value: object) -> bool:
    """Return whether the value is an SDK's marker for an omitted argument. Each SDK has its own marker classes."""
    return type(value).__name__ in ("Omit", "NotGiven")


def to_json_data(value: Any, convert_mock: Callable[[Any], Any] = lambda mock: MOCK_PLACEHOLDER) -> Any:
    """Return a deep copy of the value as JSON data, with each mock converted by `convert_mock`.

    A value that copying would use up, such as a generator or a file, becomes its type's name: "<generator>".
    """
    value_type = type(value)
    if value_type in _SCALARS:
        return value
    if value_type is not dict and value_type is not list:
        if is_mock(value):
            return convert_mock(value)
        value = _to_builtin(value)
    if isinstance(value, list):
        return [to_json_data(item, convert_mock) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("data"), Path) and value.get("type") == "base64":
        path = value["data"]
        value = {**value, "data": path.read_bytes() if path.is_file() else path.name}
    return {_to_json_key(key): to_json_data(item, convert_mock) for key, item in value.items() if not is_omitted(item)}


def _to_json_key(key: Any) -> str:
    key = to_json_data(key)
    return key if isinstance(key, str) else json.dumps(key)


def _to_builtin(value: Any) -> Any:
    """Return a dict, list or scalar that represents the value. The items of a dict or list are not yet converted."""
    value_type = type(value)
    if isinstance(value, Enum):
        return to_json_data(value.value)
    if isinstance(value, str | int | float):
        return json.loads(json.dumps(value))
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence | Set | MappingView):
        return list(value)  # type: ignore[arg-type]
    if hasattr(value_type, "model_fields"):
        excluded_fields = getattr(value, "__api_exclude__", None)
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=excluded_fields, warnings=False)
    if hasattr(value_type, "to_dict") and value_type.__module__.startswith("anthropic."):  # a tool made by `@beta_tool`
        return value.to_dict()
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if dataclasses.is_dataclass(value_type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value_type)}
    return f"<{value_type.__name__}>"
