"""Decides whether a mock stands for an SDK method that prompts a model, and for which. Part of the hash recipe."""

import re
from types import FrameType
from typing import Any
from urllib.parse import quote

from prefix_snapshot._capture.callee import callee

_ROUTES = {"messages": "/v1/messages", "completions": "/v1/chat/completions", "responses": "/v1/responses"}
_METHODS = {"create", "stream", "parse", "tool_runner"}
_LITELLM_FUNCTIONS = {"completion", "acompletion"}
_OTHER_RESOURCES = {"embeddings", "moderations", "speech", "objects"}
_OTHER_MODELS = re.compile(r"embed|moderation|tts")
_NOISE = re.compile(r"\(\)|\.with_(raw|streaming)_response")


def has_sdk_keywords(arguments: dict[str, Any]) -> bool:
    return ("model" in arguments or "modelId" in arguments) and ("messages" in arguments or "input" in arguments)


def mock_route(mock: Any, arguments: dict[str, Any], frame: FrameType) -> str | None:
    """The route, an empty one if only the arguments can tell, or None for a mock of something else."""
    name = _parts(mock._extract_mock_name())
    # `patch` names a mock "create" and a bare `Mock()` has no name, but the call spells out the rest.
    called = name if len(name) > 2 else _parts(callee(frame))
    if name == ["mock"]:
        name = called if len(called) > 1 else ["create"]
    if "modelId" in arguments:
        is_converse = name[-1] in ("converse", "converse_stream") and type(arguments["modelId"]) is str
        return f"/model/{quote(arguments['modelId'], safe='')}/converse" if is_converse else None
    for *owners, method in (name, called):
        if method in _METHODS and owners and owners[-1] in _ROUTES:
            return _ROUTES[owners[-1]]
    if name[-1] in _LITELLM_FUNCTIONS and "messages" in arguments:
        return _ROUTES["completions"]
    is_other_resource = len(name) > 2 or _OTHER_RESOURCES.intersection(name[-2:-1] + called[-2:-1])
    return None if name[-1] not in _METHODS or is_other_resource or _is_other_endpoint(arguments) else ""


def _parts(dotted_name: str) -> list[str]:
    return [part.lstrip("_") for part in _NOISE.sub("", dotted_name).split(".")]


def _is_other_endpoint(arguments: dict[str, Any]) -> bool:
    model = arguments["model"] if type(arguments["model"]) is str else ""
    if "messages" in arguments:  # Claude needs `max_tokens` everywhere but in `count_tokens`
        return model.startswith("claude") and "max_tokens" not in arguments
    return bool(_OTHER_MODELS.search(model))
