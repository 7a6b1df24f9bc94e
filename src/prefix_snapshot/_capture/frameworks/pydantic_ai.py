"""pydantic-ai's `Model`: `TestModel`, `FunctionModel`, and any other subclass."""

from collections.abc import Iterator
from types import ModuleType
from typing import Any

from prefix_snapshot._capture.diverting import Diversions
from prefix_snapshot._capture.frameworks.seam import Reading, divert_each
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.shapes import messages, tools
from prefix_snapshot._capture.shapes.fields import field, is_list, is_text
from prefix_snapshot._capture.shapes.request import approximate_exchange
from prefix_snapshot._capture.subclasses import for_each_subclass
from prefix_snapshot._core.exchange import Exchange, Json


def patch(models: ModuleType) -> Undo:
    diversions = Diversions()
    names = ("self", "messages", "model_settings", "model_request_parameters")
    reading = Reading("a call of a pydantic-ai model", names, _read)
    diversions.also(
        for_each_subclass(
            models.Model, lambda kind: divert_each(diversions, kind, ("request", "request_stream"), reading)
        )
    )
    return diversions.undo


def _read(arguments: dict[str, Any]) -> Exchange:
    given, parameters = arguments["messages"], arguments.get("model_request_parameters")
    history = [each for message in given for each in _messages(message)]
    # As its real models do, put the instructions after the system prompts that open the history.
    end = next((index for index, each in enumerate(history) if each["role"] != "system"), len(history))
    history[end:end] = [{"role": "system", "content": text} for text in _instructions(given, parameters)]
    functions = field(parameters, "declared_function_tools", "function_tools") or ()
    definitions = tools.tools([*functions, *(field(parameters, "output_tools") or ())])
    output = field(parameters, "output_object")
    if output and field(parameters, "output_mode") in ("native", "prompted"):
        described = {"description": output.description, **output.json_schema}
        return approximate_exchange(history, definitions, response_format=tools.output_format(output.name, described))
    return approximate_exchange(history, definitions)


def _instructions(given: list[Any], parameters: Any) -> list[str]:
    if (parts := field(parameters, "instruction_parts")) is not None:
        return [str(part.content) for part in parts]
    return [str(text) for message in given if (text := field(message, "instructions"))][-1:]


def _messages(message: Any) -> Iterator[Json]:
    for part in message.parts:
        kind, content = field(part, "part_kind"), field(part, "content")
        if kind == "tool-call":
            call = messages.tool_call(part.tool_name, part.args, part.tool_call_id)
            yield {"role": "assistant", "content": None, "tool_calls": [call]}
        elif kind == "tool-return":
            yield {"role": "tool", "tool_call_id": part.tool_call_id, "content": _text(content)}
        else:
            role = "system" if kind == "system-prompt" else "assistant" if message.kind == "response" else "user"
            yield {"role": role, "content": _text(content)}


def _text(content: Any) -> str:
    """Messages are not stored, so files and results need only keep their place."""
    items = content if is_list(content) else [content]
    return "\n".join(str(item) if is_text(item) else f"<{type(item).__name__}>" for item in items)
