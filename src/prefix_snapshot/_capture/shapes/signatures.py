"""Describes a function's parameters or a class's fields, from which a framework would make a tool's schema.

`repr` would not do: it differs between versions of Python, and shows the addresses of objects.
"""

import inspect
import sys
from enum import Enum
from types import UnionType
from typing import Any, Union, get_args, get_origin

from prefix_snapshot._capture.json_data import to_json_data
from prefix_snapshot._core.exchange import Json

# From Python 3.14 on, this format keeps a name that is imported only for type checkers from raising.
_FORWARD_REFERENCES = 3
_EMPTY = inspect.Parameter.empty


def describe_parameters(function: Any) -> Json:
    options: dict[str, Any] = {"annotation_format": _FORWARD_REFERENCES} if sys.version_info >= (3, 14) else {}
    parameters = inspect.signature(function, **options).parameters.values()
    return _build_schema({each.name: (each.annotation, each.default) for each in parameters})


def describe_fields(owner: type) -> Json:
    annotations = getattr(owner, "__annotations__", {})
    return _build_schema({name: (hint, vars(owner).get(name, _EMPTY)) for name, hint in annotations.items()})


def _build_schema(fields: dict[str, tuple[Any, Any]]) -> Json:
    properties = {
        name: {key: _describe(part) for key, part in zip(("type", "default"), parts, strict=True) if part is not _EMPTY}
        for name, parts in fields.items()
    }
    return {"type": "object", "properties": properties}


def _describe(hint: Any) -> str:
    if hint is None or hint is type(None):
        return "None"
    if type(hint) in (str, int, float, bool) or isinstance(hint, Enum):
        return str(to_json_data(hint))
    if origin := get_origin(hint):
        arguments = [*map(_describe, get_args(hint))]
        if origin in (Union, UnionType):
            return " | ".join(sorted(arguments))
        return f"{getattr(origin, '__name__', '')}[{', '.join(arguments)}]"
    if isinstance(hint, type):
        if issubclass(hint, Enum):
            return f"{hint.__name__}({', '.join(map(_describe, hint))})"
        return hint.__name__
    # A forward reference, or metadata such as pydantic's `Field(description=...)`.
    texts = (
        inspect.getattr_static(hint, name, None) and getattr(hint, name) for name in ("__forward_arg__", "description")
    )
    return next((text for text in texts if isinstance(text, str)), type(hint).__name__)
