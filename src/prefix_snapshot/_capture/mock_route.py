"""Decides whether a mock stands for an SDK method that prompts a model, and for which."""

import linecache
import re
from itertools import islice
from types import FrameType
from typing import Any
from urllib.parse import quote

_ROUTES = {"messages": "/v1/messages", "completions": "/v1/chat/completions", "responses": "/v1/responses"}
_METHOD = re.compile(r"(\w*_)?(create|stream|parse|tool_runner)(_\w*)?")
_OTHER_RESOURCES = {"embeddings", "moderations", "speech", "objects"}
_OTHER_MODELS = re.compile(r"embed|moderation|tts")
_NOISE = re.compile(r"\(\)|\.with_(raw|streaming)_response")
# A call that passes `*args` on, as in a retry helper or a thread pool, says nothing about its target.
_CALLEE = re.compile(rb"([\w.]+)\((?!\*\w)")


def looks_like_prompt(arguments: dict[str, Any]) -> bool:
    """A cheap first test, since every mock call in the suite comes here."""
    return ("model" in arguments or "modelId" in arguments) and ("messages" in arguments or "input" in arguments)


def mock_route(mock: Any, arguments: dict[str, Any], frame: FrameType) -> str | None:
    """The route, an empty one if only the arguments can tell, or None for a mock of something else."""
    name = _NOISE.sub("", mock._extract_mock_name()).split(".")
    # `patch` names a mock "create" and a bare `Mock()` has no name, but the call spells out the rest.
    callee = name if len(name) > 2 else _NOISE.sub("", _callee(frame)).split(".")
    if name == ["mock"]:
        name = callee if len(callee) > 1 else ["create"]
    if "modelId" in arguments:
        is_converse = name[-1] in ("converse", "converse_stream") and type(arguments["modelId"]) is str
        return f"/model/{quote(arguments['modelId'], safe='')}/converse" if is_converse else None
    if not _METHOD.fullmatch(name[-1]):
        return None
    resources = name[-2:-1] + callee[-2:-1]
    for resource in resources:
        if resource in _ROUTES:
            return _ROUTES[resource]
    if len(name) > 2 or _OTHER_RESOURCES.intersection(resources) or _is_other_endpoint(arguments):
        return None
    return ""


def _is_other_endpoint(arguments: dict[str, Any]) -> bool:
    model = arguments["model"] if type(arguments["model"]) is str else ""
    if "messages" in arguments:  # Claude needs `max_tokens` everywhere but in `count_tokens`
        return model.startswith("claude") and "max_tokens" not in arguments
    return bool(_OTHER_MODELS.search(model))


def _callee(frame: FrameType) -> str:
    """The dotted name that the frame is calling, as its source spells it."""
    while frame.f_back and (frame.f_code.co_filename == "<string>" or "CallableMixin" in frame.f_globals):
        frame = frame.f_back  # the mock library's own frames, and the function that autospec generates
    line, _, column, _ = next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
    call = _CALLEE.match(linecache.getline(frame.f_code.co_filename, line or 0).encode(), column or 0)
    return call[1].decode() if call else ""
