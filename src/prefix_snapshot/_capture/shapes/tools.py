"""Reads tool definitions and output schemas, from dicts, objects, classes or plain functions."""

import inspect
from collections.abc import Mapping
from typing import Any

from prefix_snapshot._capture.json_data import is_mock, to_json_data
from prefix_snapshot._capture.recorder import UnreadableRequestError
from prefix_snapshot._capture.shapes.fields import SCALARS, get_field, has_field, is_list, is_text
from prefix_snapshot._core.exchange import Json

_SCHEMA_FIELDS = (
    *("parameters", "input_schema", "inputSchema", "parameters_json_schema", "params_json_schema"),
    *("tool_call_schema", "args_schema", "parameters_schema", "json_schema", "inputs"),
)


def is_tool_list(value: Any) -> bool:
    """Return whether the value is a list of tool definitions, judging by the first item."""
    if type(value) not in (list, tuple) or not value:
        return False
    first = get_field(value[0], "function", "toolSpec") if type(value[0]) is dict else None
    first = first if type(first) is dict else value[0]
    return has_field(first, "name") and any(has_field(first, name) for name in ("description", *_SCHEMA_FIELDS))


def read_tools(value: Any) -> list[Json]:
    """Return the tool definitions in a list, in a dict keyed by name, or in the `tools` field of a container."""
    if type(value) in SCALARS or is_mock(value):
        return []
    if not is_list(value) and has_field(value, "tools"):
        return read_tools(get_field(value, "tools"))
    if issubclass(type(value), Mapping):
        value = [value] if "name" in value or "function" in value else value.values()
    elif issubclass(type(value), set | frozenset):
        return sorted(map(read_tool, value), key=str)
    return [read_tool(item) for item in (value if is_list(value) else [value]) if not has_field(item, "cachePoint")]


def read_tool(value: Any) -> Json:
    """Return the definition of one tool, given as a name, class, function, object or dict."""
    if is_text(value) or is_mock(value):
        return build_function_tool(to_json_data(value), None, None)
    if inspect.isclass(value) or inspect.isroutine(value):
        return build_function_tool(value.__name__, inspect.cleandoc(value.__doc__ or ""), read_schema(value))
    if not issubclass(type(value), Mapping) and is_text(name := get_field(value, "name")):
        return build_function_tool(
            name, get_field(value, "description"), read_schema(get_field(value, *_SCHEMA_FIELDS))
        )
    if isinstance(definition := to_json_data(value), dict):
        return definition
    raise UnreadableRequestError(f"a tool is a {type(value).__name__} with no name")


def build_function_tool(name: Any, description: Any, parameters: Any) -> Json:
    fields = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": {key: value for key, value in to_json_data(fields).items() if value}}


def read_schema(value: Any) -> Any:
    """Return the JSON schema of a class or of a function's parameters. Any other value is copied as it is."""
    if inspect.isclass(value):
        describe = getattr(value, "model_json_schema", None)
        return describe() if describe else _build_names_only_schema(getattr(value, "__annotations__", ()))
    return (
        _build_names_only_schema(inspect.signature(value).parameters)
        if inspect.isfunction(value)
        else to_json_data(value)
    )


def build_output_format(name: str, output_type: Any) -> Json:
    return {"type": "json_schema", "json_schema": {"name": name, "schema": read_schema(output_type)}}


def _build_names_only_schema(names: Any) -> Json:
    """Return an object schema that has only the names of its properties."""
    return {"type": "object", "properties": {name: {} for name in names}}
