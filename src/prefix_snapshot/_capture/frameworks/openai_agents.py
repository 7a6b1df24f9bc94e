"""The `Model` of OpenAI Agents."""

from types import ModuleType
from typing import Any

from prefix_snapshot._capture.diverting import Diversions
from prefix_snapshot._capture.frameworks.seam import Reading, divert_each
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.shapes import messages, tools
from prefix_snapshot._capture.shapes.fields import is_text, require_rereadable
from prefix_snapshot._capture.shapes.request import approximate_exchange
from prefix_snapshot._capture.subclasses import for_each_subclass
from prefix_snapshot._core.exchange import Exchange

_METHODS = ("get_response", "stream_response")


def patch(interface: ModuleType) -> Undo:
    diversions = Diversions()
    names = ("self", "system_instructions", "input", "model_settings", "tools", "output_schema", "handoffs")
    reading = Reading("a call of an OpenAI Agents model", names, _read)
    diversions.also(for_each_subclass(interface.Model, lambda kind: divert_each(diversions, kind, _METHODS, reading)))
    return diversions.undo


def _read(arguments: dict[str, Any]) -> Exchange:
    system, given, output = map(arguments.get, ("system_instructions", "input", "output_schema"))
    require_rereadable(given, "input")
    items = [*[("system", system)] * bool(system), *([given] if is_text(given) else given or ())]
    definitions = tools.tools(arguments.get("tools"))
    for handoff in arguments.get("handoffs") or ():
        definitions.append(tools.function_tool(handoff.tool_name, handoff.tool_description, handoff.input_json_schema))
    described = output and not output.is_plain_text() and tools.output_format("final_output", output.json_schema())
    return approximate_exchange(list(map(messages.message, items)), definitions, response_format=described)
