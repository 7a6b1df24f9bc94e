"""Reads tool definitions and output schemas, from dicts, objects, classes or plain functions."""

import inspect
from collections.abc import Mapping
from typing import Any

from prefix_snapshot._capture.json_data import is_mock, to_json_data
from prefix_snapshot._capture.recorder import UnreadableRequestError
from prefix_snapshot._capture.shapes.fields import SCALARS, get_field, has_field, is_list, is_text
from prefix_snapshot._capture.shapes.signatures import describe_fields, describe_parameters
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
        if "name" not in value and "function" not in value:
            return [_name_after_key(read_tool(item), key) for key, item in value.items()]
        value = [value]
    elif issubclass(type(value), set | frozenset):
        return sorted(map(read_tool, value), key=str)
    return [read_tool(item) for item in (value if is_list(value) else [value]) if not has_field(item, "cachePoint")]


def read_tool(value: Any) -> Json:
    """Return the definition of one tool, given as a name, class, function, object or dict."""
    if is_text(value) or is_mock(value):
        return build_function_tool(to_json_data(value), None, None)
    is_described_class = inspect.isclass(value) and is_text(inspect.getattr_static(value, "name", None))
    if is_described_class:
        fields = {name: inspect.getattr_static(value, name, None) for name in ("description", *_SCHEMA_FIELDS)}
        description = fields.pop("description")
        schema = next((field for field in fields.values() if type(field) is dict or inspect.isclass(field)), value)
        description = description if is_text(description) else inspect.cleandoc(value.__doc__ or "")
        return build_function_tool(value.name, description, read_schema(schema))
    if inspect.isclass(value) or inspect.isroutine(value):
        return build_function_tool(value.__name__, inspect.cleandoc(value.__doc__ or ""), read_schema(value))
    if not issubclass(type(value), Mapping) and is_text(name := get_field(value, "name")):
        return build_function_tool(
            name, get_field(value, "description"), read_schema(get_field(value, *_SCHEMA_FIELDS))
        )
    if isinstance(definition := to_json_data(value), dict):
        return definition
    raise UnreadableRequestError(f"a tool is a {type(value).__name__} with no name")


def _name_after_key(tool: Json, key: Any) -> Json:
    """In a registry, the key is the name under which the model sees a tool."""
    definition = tool.get("function", tool)
    if not (is_text(key) and isinstance(definition, dict)) or definition.get("name") == key:
        return tool
    if "name" in definition:
        return tool | {"registered_as": key}
    named = {"name": key, **definition}
    return tool | {"function": named} if "function" in tool else named


def build_function_tool(name: Any, description: Any, parameters: Any) -> Json:
    fields = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": {key: value for key, value in to_json_data(fields).items() if value}}


def read_schema(value: Any) -> Any:
    """Return the JSON schema of a class or of a function's parameters. Any other value is copied as it is."""
    if inspect.isclass(value):
        describe = getattr(value, "model_json_schema", None)
        return describe() if describe else describe_fields(value)
    return describe_parameters(value) if inspect.isfunction(value) or inspect.ismethod(value) else to_json_data(value)


def build_output_format(name: str, output_type: Any) -> Json:
    return {"type": "json_schema", "json_schema": {"name": name, "schema": read_schema(output_type)}}
