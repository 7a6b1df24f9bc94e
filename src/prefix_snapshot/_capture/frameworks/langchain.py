"""LangChain's `BaseChatModel`, and so LangGraph."""

import sys
import weakref
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

from prefix_snapshot._capture.diverting import Diversions
from prefix_snapshot._capture.frameworks.seam import Reading, divert_each
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.recorder import recorders, reporting_failure
from prefix_snapshot._capture.shapes import messages, tools
from prefix_snapshot._capture.shapes.fields import held, is_list, require_rereadable
from prefix_snapshot._capture.shapes.request import approximate_exchange
from prefix_snapshot._capture.subclasses import for_each_subclass
from prefix_snapshot._core.exchange import Exchange, Json

_INNER = ("_generate_with_cache", "_agenerate_with_cache", "_stream", "_astream")
_OUTER = ("invoke", "ainvoke", "stream", "astream")


@dataclass
class _Binding:
    """Tools that a fake's `bind_tools` took and did not pass on."""

    model: "weakref.ref[Any]"
    tools: list[Any]
    unused_in: object
    """The episode in which they were bound, until the model is called."""


# Agents that run side by side may share a fake.
_bound_here: ContextVar[_Binding | None] = ContextVar("prefix_snapshot_bound_tools", default=None)
_bound: dict[int, _Binding] = {}


def patch(chat_models: ModuleType) -> Undo:
    base, diversions = chat_models.BaseChatModel, Diversions()
    reading = Reading("a call of a LangChain model", ("self", "messages"), _read)

    def visit(model_class: type) -> None:
        overridden = [name for name in _OUTER if getattr(model_class, name) is not getattr(base, name)]
        divert_each(diversions, model_class, [*_INNER, *overridden], reading)
        divert_each(diversions, model_class, ["bind_tools"], _binding)

    diversions.also(for_each_subclass(base, visit))
    return diversions.undo


def _binding(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    __tracebackhide__ = True
    result = function(*args, **kwargs)
    with reporting_failure("what a LangChain model's bind_tools got"):
        given = args[1] if len(args) > 1 else kwargs.get("tools", ())
        if recorders and "tools" not in held(held(result).get("kwargs")):
            require_rereadable(given, "tools")
            model = held(result).get("bound", result)
            _remember(model if hasattr(type(model), "bind_tools") else args[0], list(given or ()))
    return result


def _remember(model: Any, given: list[Any]) -> None:
    earlier, episode = _bound_here.get(), recorders[-1].episode
    # A graph that binds one fake for each of its nodes leaves no way to tell the nodes apart, so all tools count.
    if earlier and earlier.model() is model and earlier.unused_in is episode:
        given = [*earlier.tools, *(tool for tool in given if not any(tool is other for other in earlier.tools))]
    # The callback may run as Python exits, when this module's names are gone.
    reference = weakref.ref(model, partial(_bound.pop, id(model)))
    _bound[id(model)] = binding = _Binding(reference, given, episode)
    _bound_here.set(binding)


def _dropped_tools(model: Any) -> list[Any]:
    for binding in (_bound_here.get(), _bound.get(id(model))):
        if binding and binding.model() is model:
            binding.unused_in = None
            return binding.tools
    return []


def _read(arguments: dict[str, Any]) -> Exchange:
    model = arguments["self"]
    given: Any = arguments.get("messages", arguments.get("input"))
    require_rereadable(given, "messages")
    history = map(messages.message, given if is_list(given) else model._convert_input(given).to_messages())
    definitions = [_tool(tool) for tool in arguments.get("tools") or _dropped_tools(model)]
    return approximate_exchange(
        list(history), [each for at, each in enumerate(definitions) if each not in definitions[:at]]
    )


def _tool(tool: Any) -> Json:
    convert = sys.modules["langchain_core.utils.function_calling"].convert_to_openai_tool
    try:
        return tools.tool(tool if isinstance(tool, dict) else convert(tool))
    except Exception:  # a fake takes what a real model would refuse
        return tools.tool(tool)
