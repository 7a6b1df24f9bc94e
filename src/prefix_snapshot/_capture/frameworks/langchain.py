"""Captures the calls of LangChain's `BaseChatModel` and its subclasses, which LangGraph uses too."""

import sys
import weakref
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

from prefix_snapshot._capture.code_patching import CodePatches
from prefix_snapshot._capture.frameworks.model_calls import ModelCallInterceptor, patch_functions
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.recorder import recorders, report_failures
from prefix_snapshot._capture.shapes import messages, tools
from prefix_snapshot._capture.shapes.fields import get_stored_fields, is_list, require_rereadable
from prefix_snapshot._capture.shapes.request import approximate_exchange
from prefix_snapshot._capture.subclasses import for_each_subclass
from prefix_snapshot._core.exchange import Exchange, Json

_GENERATION_METHODS = ("_generate_with_cache", "_agenerate_with_cache", "_stream", "_astream")
_PUBLIC_METHODS = ("invoke", "ainvoke", "stream", "astream")


@dataclass
class _ToolBinding:
    """Tools that a fake model's `bind_tools` accepted and then dropped. A real model would send those tools."""

    model: "weakref.ref[Any]"
    tools: list[Any]
    unused_in_episode: object
    """The `Recorder.episode` of the test that bound the tools, or None once the model has been called."""


# Agents that run side by side may share a fake, so the binding made in the current thread or task comes first.
_binding_in_context: ContextVar[_ToolBinding | None] = ContextVar("prefix_snapshot_bound_tools", default=None)
_bindings_by_model_id: dict[int, _ToolBinding] = {}


def patch(chat_models: ModuleType) -> Undo:
    base, patches = chat_models.BaseChatModel, CodePatches()
    interceptor = ModelCallInterceptor("a call of a LangChain model", ("self", "messages"), _read_request)

    def patch_class(model_class: type) -> None:
        overridden = [name for name in _PUBLIC_METHODS if getattr(model_class, name) is not getattr(base, name)]
        patch_functions(patches, model_class, [*_GENERATION_METHODS, *overridden], interceptor)
        patch_functions(patches, model_class, ["bind_tools"], _intercept_bind_tools)

    patches.add_undo(for_each_subclass(base, patch_class))
    return patches.undo


def _intercept_bind_tools(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call `bind_tools`, and remember the tools if the result does not carry them."""
    __tracebackhide__ = True
    result = function(*args, **kwargs)
    with report_failures("what a LangChain model's bind_tools got"):
        bound_tools = args[1] if len(args) > 1 else kwargs.get("tools", ())
        if recorders and "tools" not in get_stored_fields(get_stored_fields(result).get("kwargs")):
            require_rereadable(bound_tools, "tools")
            model = get_stored_fields(result).get("bound", result)
            _remember_tools(model if hasattr(type(model), "bind_tools") else args[0], list(bound_tools or ()))
    return result


def _remember_tools(model: Any, bound_tools: list[Any]) -> None:
    earlier, episode = _binding_in_context.get(), recorders[-1].episode
    # A graph that binds one fake for each of its nodes leaves no way to tell the nodes apart, so all tools count.
    if earlier and earlier.model() is model and earlier.unused_in_episode is episode:
        new_tools = [tool for tool in bound_tools if not any(tool is other for other in earlier.tools)]
        bound_tools = [*earlier.tools, *new_tools]
    # The callback may run as Python exits, when this module's names are gone.
    reference = weakref.ref(model, partial(_bindings_by_model_id.pop, id(model)))
    _bindings_by_model_id[id(model)] = binding = _ToolBinding(reference, bound_tools, episode)
    _binding_in_context.set(binding)


def _take_dropped_tools(model: Any) -> list[Any]:
    """Return the tools that the model's `bind_tools` dropped, and mark the binding as used."""
    for binding in (_binding_in_context.get(), _bindings_by_model_id.get(id(model))):
        if binding and binding.model() is model:
            binding.unused_in_episode = None
            return binding.tools
    return []


def _read_request(arguments: dict[str, Any]) -> Exchange:
    model = arguments["self"]
    model_input: Any = arguments.get("messages", arguments.get("input"))
    require_rereadable(model_input, "messages")
    history = model_input if is_list(model_input) else model._convert_input(model_input).to_messages()
    definitions = [_read_tool(tool) for tool in arguments.get("tools") or _take_dropped_tools(model)]
    unique_definitions = [tool for index, tool in enumerate(definitions) if tool not in definitions[:index]]
    return approximate_exchange([messages.read_message(message) for message in history], unique_definitions)


def _read_tool(tool: Any) -> Json:
    convert = sys.modules["langchain_core.utils.function_calling"].convert_to_openai_tool
    try:
        return tools.read_tool(tool if isinstance(tool, dict) else convert(tool))
    except Exception:  # a fake takes what a real model would refuse
        return tools.read_tool(tool)
