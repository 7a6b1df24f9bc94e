"""Reads tool definitions and output schemas, from dicts, objects, classes or plain functions."""

import inspect
from collections.abc import Mapping
from typing import Any

from prefix_snapshot._capture.plain import is_mock, plain
from prefix_snapshot._capture.recorder import Unreadable
from prefix_snapshot._capture.shapes.fields import SCALARS, field, has, is_list, is_text
from prefix_snapshot._core.exchange import Json

_SCHEMAS = (
    *("parameters", "input_schema", "inputSchema", "parameters_json_schema", "params_json_schema"),
    *("tool_call_schema", "args_schema", "parameters_schema", "json_schema", "inputs"),
)


def is_tool_list(value: Any) -> bool:
    if type(value) not in (list, tuple) or not value:
        return False
    first = field(value[0], "function", "toolSpec") if type(value[0]) is dict else None
    first = first if type(first) is dict else value[0]
    return has(first, "name") and any(has(first, name) for name in ("description", *_SCHEMAS))


def tools(value: Any) -> list[Json]:
    """From a list, from a dict by name, or from something that holds either under `tools`."""
    if type(value) in SCALARS or is_mock(value):
        return []
    if not is_list(value) and has(value, "tools"):
        return tools(field(value, "tools"))
    if issubclass(type(value), Mapping):
        value = [value] if "name" in value or "function" in value else value.values()
    elif issubclass(type(value), set | frozenset):
        return sorted(map(tool, value), key=str)
    return [tool(each) for each in (value if is_list(value) else [value]) if not has(each, "cachePoint")]


def tool(value: Any) -> Json:
    if is_text(value) or is_mock(value):
        return function_tool(plain(value), None, None)
    if inspect.isclass(value) or inspect.isroutine(value):
        return function_tool(value.__name__, inspect.cleandoc(value.__doc__ or ""), schema(value))
    if not issubclass(type(value), Mapping) and is_text(name := field(value, "name")):
        return function_tool(name, field(value, "description"), schema(field(value, *_SCHEMAS)))
    if isinstance(definition := plain(value), dict):
        return definition
    raise Unreadable(f"a tool is a {type(value).__name__} with no name")


def function_tool(name: Any, description: Any, parameters: Any) -> Json:
    given = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": {key: value for key, value in plain(given).items() if value}}


def schema(value: Any) -> Any:
    if inspect.isclass(value):
        describe = getattr(value, "model_json_schema", None)
        return describe() if describe else _properties(getattr(value, "__annotations__", ()))
    return _properties(inspect.signature(value).parameters) if inspect.isfunction(value) else plain(value)


def output_format(name: str, described: Any) -> Json:
    return {"type": "json_schema", "json_schema": {"name": name, "schema": schema(described)}}


def _properties(names: Any) -> Json:
    return {"type": "object", "properties": {name: {} for name in names}}
