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
    """By its real type, since a mock with a spec lies to `isinstance`."""
    return hasattr(type(value), "_extract_mock_name")


def is_omitted(value: object) -> bool:
    """Each SDK has its own pair of these classes."""
    return type(value).__name__ in ("Omit", "NotGiven")


def plain(value: Any, from_mock: Callable[[Any], Any] = lambda mock: MOCK_PLACEHOLDER) -> Any:
    """What cannot be copied without using it up, such as a generator or a file, becomes its type's name."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is not dict and kind is not list:
        if is_mock(value):
            return from_mock(value)
        value = _simplified(value)
    if isinstance(value, list):
        return [plain(item, from_mock) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("data"), Path) and value.get("type") == "base64":
        with_file = value["data"]
        value = {**value, "data": with_file.read_bytes() if with_file.is_file() else with_file.name}
    return {_key(key): plain(item, from_mock) for key, item in value.items() if not is_omitted(item)}


def _key(key: Any) -> str:
    key = plain(key)
    return key if isinstance(key, str) else json.dumps(key)


def _simplified(value: Any) -> Any:
    """A dict, list or scalar in the value's place. What a dict or list holds is not yet converted."""
    kind = type(value)
    if isinstance(value, Enum):
        return plain(value.value)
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
    if hasattr(kind, "model_fields"):
        left_out = getattr(value, "__api_exclude__", None)
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=left_out, warnings=False)
    if hasattr(kind, "to_dict") and kind.__module__.startswith("anthropic."):  # a tool made by `@beta_tool`
        return value.to_dict()
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    return f"<{kind.__name__}>"
