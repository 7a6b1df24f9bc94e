"""Patches `unittest.mock` and the `mock` package, to capture LLM calls that never reach an HTTP client."""

import re
import sys
from collections.abc import Sequence
from functools import partial
from types import FrameType, ModuleType
from typing import Any

from prefix_snapshot._capture.arguments import exchange_from_arguments
from prefix_snapshot._capture.called_name import find_called_name
from prefix_snapshot._capture.clients.urllib import read_mocked_request
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.in_flight import exchange_in_flight
from prefix_snapshot._capture.intercepted_call import InterceptedCall
from prefix_snapshot._capture.mock_route import find_mock_route, has_sdk_keywords
from prefix_snapshot._capture.patching import Method, wrap_methods
from prefix_snapshot._capture.recorder import UnreadableRequestError, recorders, report_failures
from prefix_snapshot._capture.replacements import describe_original, note_replacement
from prefix_snapshot._capture.request_heuristics import is_prompt_argument, is_request, may_hold_prompt
from prefix_snapshot._capture.shapes.request import InferredRequest, name_arguments
from prefix_snapshot._capture.watching import read_watched_arguments
from prefix_snapshot._core.exchange import Exchange

# What `to_json_data` leaves in place of a value that it cannot copy, such as "<generator>".
_UNCOPIED_VALUE = re.compile(r"<(?!mock>)(\w+)>")


def patch_mocks(mock_module: ModuleType) -> Undo:
    # `_mock_call` runs after the signature check: a call that autospec refuses is no request.
    return wrap_methods(
        mock_module, {"CallableMixin._mock_call": _wrap_mock_call, "_patch.__enter__": _wrap_patch_enter}
    )


def _wrap_patch_enter(original: Method) -> Method:
    def enter(patcher: Any) -> Any:
        replacement = original(patcher)
        if not patcher.attribute_name:  # `patch.multiple` gives a dict
            note_replacement(patcher.temp_original, replacement)
        return replacement

    return enter


def _wrap_mock_call(original: Method) -> Method:
    def mock_call(mock: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        call = _intercept_call(mock, args, kwargs) if (args or kwargs) and recorders else None
        if call is None:
            return original(mock, *args, **kwargs)
        return call.run(original, (mock, *args), kwargs, mock._mock_return_value)

    return mock_call


def _intercept_call(mock: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> InterceptedCall | None:
    """Return an `InterceptedCall` if the mock's call may be a request, or None if a cheap check rules that out."""
    names, is_watched = describe_original(mock)
    try:
        # aioresponses replaces this method of aiohttp with a mock, after the request has been recorded.
        if exchange_in_flight.get() and mock._mock_name == "_request":
            return None
        if not (is_watched or _may_be_request(names, args, kwargs)):
            return None
    except Exception:
        pass  # the cheap check failed, so let `_read_request` decide
    description, frame = f"a call of the mock `{mock._extract_mock_name()}`", sys._getframe(2)
    return InterceptedCall(
        description, partial(_read_request, mock, names, args, kwargs, frame, is_watched), watched=is_watched
    )


def _may_be_request(names: Sequence[str], args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    for value in args:
        if may_hold_prompt(value) or read_mocked_request(value):
            return True
    for name, value in name_arguments(names, args, kwargs) if names else kwargs.items():
        if may_hold_prompt(value) or is_prompt_argument(name, value):
            return True
    return has_sdk_keywords(kwargs)


def _read_request(
    mock: Any, names: Sequence[str], args: tuple[Any, ...], kwargs: dict[str, Any], frame: FrameType, is_watched: bool
) -> Exchange | None:
    """Return the exchange for a mock's call, or None if the call is not a request."""
    if has_sdk_keywords(kwargs) and (route := find_mock_route(mock, kwargs, frame)) is not None:
        return _read_sdk_call(kwargs, route)
    if exchange := next(filter(None, map(read_mocked_request, args)), None):
        return None if exchange_in_flight.get() else exchange
    arguments = [*name_arguments(names, args, kwargs), *_find_bound_tools(mock)]
    if is_watched:
        return read_watched_arguments(arguments)
    request = InferredRequest(arguments)
    return (
        request.build_exchange() if is_request(request, (mock._extract_mock_name(), find_called_name(frame))) else None
    )


def _read_sdk_call(arguments: dict[str, Any], route: str) -> Exchange:
    """Return the exchange for a mocked SDK call, and report any part of the prompt that could not be copied."""
    exchange = Exchange(route, b"")
    with report_failures("the prompt in a mocked call"):
        exchange = exchange_from_arguments(arguments, route)
        assert isinstance(exchange.body, dict)
        for name in ("system", "tools", "messages", "input"):
            copied = exchange.body.get(name)
            if type(arguments.get(name)) is str and not isinstance(copied, list):
                continue  # real text may look like a placeholder
            for item in copied if isinstance(copied, list) else [copied]:
                if isinstance(item, str) and (placeholder := _UNCOPIED_VALUE.fullmatch(item)):
                    raise UnreadableRequestError(f"`{name}` holds a {placeholder[1]}, which cannot be copied")
    return exchange


def _find_bound_tools(mock: Any) -> list[tuple[str, Any]]:
    """Return the tools that were bound to the mock's owner, as a list of at most one named argument.

    In `llm.bind_tools(tools).invoke(messages)`, the tools and the messages go to different mocks.
    """
    owner = mock._mock_new_parent
    if owner is None:
        return []
    for binder in (owner._mock_new_parent, owner._mock_children.get("bind_tools")):
        if getattr(binder, "_mock_name", None) == "bind_tools" and binder._mock_return_value is owner:
            return name_arguments(["tools"], *binder.call_args)[:1] if binder.call_args else []
    return []
