"""LiteLLM's `mock_response`. Its async functions call these two."""

from types import ModuleType
from typing import Any

from prefix_snapshot._capture.diverting import Diversions
from prefix_snapshot._capture.frameworks.seam import Reading, divert_each
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.shapes.request import Request
from prefix_snapshot._core.exchange import Exchange

_PROMPT = (
    *("model", "instructions", "messages", "input", "tools", "functions", "tool_choice", "response_format"),
    *("thinking", "reasoning_effort", "cache_control"),
)


def patch(main: ModuleType) -> Undo:
    diversions, what = Diversions(), "a call of LiteLLM with a mock response"
    divert_each(diversions, main, ["completion"], Reading(what, ("model", "messages"), _read))
    divert_each(diversions, main, ["responses"], Reading(what, ("input", "model"), _read))
    return diversions.undo


def _read(arguments: dict[str, Any]) -> Exchange | None:
    if arguments.get("mock_response") is None and not arguments.get("mock_tool_calls"):
        return None
    return Request((name, arguments.get(name)) for name in _PROMPT).exchange()
