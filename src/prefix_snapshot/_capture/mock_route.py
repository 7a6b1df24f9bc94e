"""Decides whether a mock replaces an SDK method that prompts a model, and which API route that method calls.

The route affects a request's hash, so a change to these rules can change stored snapshots.
"""

import re
from types import FrameType
from typing import Any
from urllib.parse import quote

from prefix_snapshot._capture.called_name import find_called_name

_ROUTES_BY_RESOURCE = {"messages": "/v1/messages", "completions": "/v1/chat/completions", "responses": "/v1/responses"}
_PROMPTING_METHODS = {"create", "stream", "parse", "tool_runner"}
_LITELLM_FUNCTIONS = {"completion", "acompletion"}
_OTHER_RESOURCES = {"embeddings", "moderations", "speech", "objects"}
_OTHER_MODELS = re.compile(r"embed|moderation|tts")
_IGNORED_NAME_PARTS = re.compile(r"\(\)|\.with_(raw|streaming)_response")


def has_sdk_keywords(arguments: dict[str, Any]) -> bool:
    return ("model" in arguments or "modelId" in arguments) and ("messages" in arguments or "input" in arguments)


def find_mock_route(mock: Any, arguments: dict[str, Any], frame: FrameType) -> str | None:
    """Return the API route of a mocked SDK call.

    The route is empty if only the arguments can tell which API is meant, and None if the mock is of something else.
    """
    mock_name = _split_dotted_name(mock._extract_mock_name())
    # `patch` names a mock "create" and a bare `Mock()` has no name, but the call spells out the rest.
    called_name = mock_name if len(mock_name) > 2 else _split_dotted_name(find_called_name(frame))
    if mock_name == ["mock"]:
        mock_name = called_name if len(called_name) > 1 else ["create"]
    if "modelId" in arguments:
        is_converse = mock_name[-1] in ("converse", "converse_stream") and type(arguments["modelId"]) is str
        return f"/model/{quote(arguments['modelId'], safe='')}/converse" if is_converse else None
    for *owners, method in (mock_name, called_name):
        if method in _PROMPTING_METHODS and owners and owners[-1] in _ROUTES_BY_RESOURCE:
            return _ROUTES_BY_RESOURCE[owners[-1]]
    if mock_name[-1] in _LITELLM_FUNCTIONS and "messages" in arguments:
        return _ROUTES_BY_RESOURCE["completions"]
    is_other_resource = len(mock_name) > 2 or _OTHER_RESOURCES.intersection(mock_name[-2:-1] + called_name[-2:-1])
    if mock_name[-1] not in _PROMPTING_METHODS or is_other_resource or _is_other_endpoint(arguments):
        return None
    return ""


def _split_dotted_name(dotted_name: str) -> list[str]:
    """Return the parts of a dotted name, without `()`, leading underscores or response wrappers."""
    return [part.lstrip("_") for part in _IGNORED_NAME_PARTS.sub("", dotted_name).split(".")]


def _is_other_endpoint(arguments: dict[str, Any]) -> bool:
    """Return whether the arguments are for token counting, embeddings, moderation or speech."""
    model = arguments["model"] if type(arguments["model"]) is str else ""
    if "messages" in arguments:  # Claude needs `max_tokens` everywhere but in `count_tokens`
        return model.startswith("claude") and "max_tokens" not in arguments
    return bool(_OTHER_MODELS.search(model))
