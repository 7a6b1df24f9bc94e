"""Captures the calls of pydantic-ai's `TestModel`, `FunctionModel` and every other `Model` subclass."""

from collections.abc import Iterator
from dataclasses import fields
from types import ModuleType
from typing import Any

from prefix_snapshot._capture.code_patching import CodePatches
from prefix_snapshot._capture.frameworks.model_calls import ModelCallInterceptor, patch_functions
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.json_data import to_json_data
from prefix_snapshot._capture.shapes import messages, tools
from prefix_snapshot._capture.shapes.fields import get_field, is_list, is_text
from prefix_snapshot._capture.shapes.request import approximate_exchange
from prefix_snapshot._capture.subclasses import for_each_subclass
from prefix_snapshot._core.exchange import Exchange, Json


def patch(models: ModuleType) -> Undo:
    patches = CodePatches()
    names = ("self", "messages", "model_settings", "model_request_parameters")
    interceptor = ModelCallInterceptor("a call of a pydantic-ai model", names, _read_request)

    def patch_class(model_class: type) -> None:
        patch_functions(patches, model_class, ("request", "request_stream"), interceptor)

    patches.add_undo(for_each_subclass(models.Model, patch_class))
    return patches.undo


def _read_request(arguments: dict[str, Any]) -> Exchange:
    model_messages, parameters = arguments["messages"], arguments.get("model_request_parameters")
    history = [converted for message in model_messages for converted in _convert_message(message)]
    # As pydantic-ai's real models do, put the instructions after the system prompts that open the history.
    system_end = next((index for index, converted in enumerate(history) if converted["role"] != "system"), len(history))
    history[system_end:system_end] = [
        {"role": "system", "content": text} for text in _read_instructions(model_messages, parameters)
    ]
    functions = get_field(parameters, "declared_function_tools", "function_tools") or ()
    definitions = tools.read_tools([*functions, *(get_field(parameters, "output_tools") or ())])
    definitions += map(_describe_native_tool, get_field(parameters, "native_tools", "builtin_tools") or ())
    output = get_field(parameters, "output_object")
    if output and get_field(parameters, "output_mode") in ("native", "prompted"):
        output_schema = {"description": output.description, **output.json_schema}
        return approximate_exchange(
            history, definitions, response_format=tools.build_output_format(output.name, output_schema)
        )
    return approximate_exchange(history, definitions)


def _describe_native_tool(tool: Any) -> Json:
    """Return the options that differ from the defaults, so that a release which adds an option changes nothing."""
    options = {field.name: value for field in fields(tool) if (value := getattr(tool, field.name)) != field.default}
    return {"type": tool.kind, **to_json_data(options)}


def _read_instructions(model_messages: list[Any], parameters: Any) -> list[str]:
    """Return the instructions in the request parameters, or else those of the last message that has any."""
    if (parts := get_field(parameters, "instruction_parts")) is not None:
        return [str(part.content) for part in parts]
    return [str(text) for message in model_messages if (text := get_field(message, "instructions"))][-1:]


def _convert_message(message: Any) -> Iterator[Json]:
    """Yield one Chat Completions message for each part of a pydantic-ai message."""
    for part in message.parts:
        kind, content = get_field(part, "part_kind"), get_field(part, "content")
        if kind == "tool-call":
            call = messages.build_tool_call(part.tool_name, part.args, part.tool_call_id)
            yield {"role": "assistant", "content": None, "tool_calls": [call]}
        elif kind == "tool-return":
            yield {"role": "tool", "tool_call_id": part.tool_call_id, "content": _convert_to_text(content)}
        elif kind == "system-prompt":
            yield {"role": "system", "content": _convert_to_text(content)}
        else:
            role = "assistant" if message.kind == "response" else "user"
            yield {"role": role, "content": _convert_to_text(content)}


def _convert_to_text(content: Any) -> str:
    """Return the content as text, with a type name in place of each item that is not text.

    Messages are not stored, so a file or a tool result needs only to keep its place in the history.
    """
    items = content if is_list(content) else [content]
    return "\n".join(str(item) if is_text(item) else f"<{type(item).__name__}>" for item in items)
