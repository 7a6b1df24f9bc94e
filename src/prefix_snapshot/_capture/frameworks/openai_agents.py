"""Captures the calls of every `Model` subclass in the OpenAI Agents SDK."""

from types import ModuleType
from typing import Any

from prefix_snapshot._capture.code_patching import CodePatches
from prefix_snapshot._capture.frameworks.model_calls import ModelCallInterceptor, patch_functions
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.json_data import to_json_data
from prefix_snapshot._capture.shapes import messages, tools
from prefix_snapshot._capture.shapes.fields import get_field, is_text, require_rereadable
from prefix_snapshot._capture.shapes.request import approximate_exchange
from prefix_snapshot._capture.subclasses import for_each_subclass
from prefix_snapshot._core.exchange import Exchange, Json

_METHODS = ("get_response", "stream_response")


def patch(interface: ModuleType) -> Undo:
    patches = CodePatches()
    names = ("self", "system_instructions", "input", "model_settings", "tools", "output_schema", "handoffs")
    interceptor = ModelCallInterceptor("a call of an OpenAI Agents model", names, _read_request)
    patches.add_undo(
        for_each_subclass(
            interface.Model, lambda model_class: patch_functions(patches, model_class, _METHODS, interceptor)
        )
    )
    return patches.undo


def _read_tool(tool: Any) -> Json:
    namespace = {name: get_field(tool, f"_tool_{name}") for name in ("namespace", "namespace_description")}
    return tools.read_tool(tool) | {name: text for name, text in namespace.items() if is_text(text)}


def _read_request(arguments: dict[str, Any]) -> Exchange:
    system, model_input, output = map(arguments.get, ("system_instructions", "input", "output_schema"))
    require_rereadable(model_input, "input")
    items: list[Any] = [("system", system)] if system else []
    items.extend([model_input] if is_text(model_input) else model_input or ())
    definitions = [*map(_read_tool, arguments.get("tools") or ())]
    if prompt := arguments.get("prompt"):
        # The provider keeps this prompt's text. Its variables may be a test's input.
        stored_prompt = {name: get_field(prompt, name) for name in ("id", "version") if get_field(prompt, name)}
        definitions.insert(0, {"type": "prompt", **to_json_data(stored_prompt)})
    for handoff in arguments.get("handoffs") or ():
        definitions.append(
            tools.build_function_tool(handoff.tool_name, handoff.tool_description, handoff.input_json_schema)
        )
    response_format = None
    if output and not output.is_plain_text():
        response_format = tools.build_output_format("final_output", output.json_schema())
    return approximate_exchange(list(map(messages.read_message, items)), definitions, response_format=response_format)
