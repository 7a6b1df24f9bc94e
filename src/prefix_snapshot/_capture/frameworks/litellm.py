"""Captures the LiteLLM calls that use `mock_response` or `mock_tool_calls`.

Only `completion` and `responses` are patched, because their async versions call these two.
"""

from types import ModuleType
from typing import Any

from prefix_snapshot._capture.code_patching import CodePatches
from prefix_snapshot._capture.frameworks.model_calls import ModelCallInterceptor, patch_functions
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.shapes.request import InferredRequest
from prefix_snapshot._core.exchange import Exchange

_PROMPT_ARGUMENTS = (
    *("model", "instructions", "messages", "input", "tools", "functions", "tool_choice", "response_format"),
    *("thinking", "reasoning_effort", "cache_control"),
)


def patch(main: ModuleType) -> Undo:
    patches, description = CodePatches(), "a call of LiteLLM with a mock response"
    patch_functions(
        patches, main, ["completion"], ModelCallInterceptor(description, ("model", "messages"), _read_request)
    )
    patch_functions(patches, main, ["responses"], ModelCallInterceptor(description, ("input", "model"), _read_request))
    return patches.undo


def _read_request(arguments: dict[str, Any]) -> Exchange | None:
    if arguments.get("mock_response") is None and not arguments.get("mock_tool_calls"):
        return None
    return InferredRequest((name, arguments.get(name)) for name in _PROMPT_ARGUMENTS).build_exchange()
