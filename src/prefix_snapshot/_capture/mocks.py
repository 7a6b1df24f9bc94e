"""The seam in `unittest.mock`, for suites whose calls never reach HTTP."""

import re
import sys
from collections.abc import Sequence
from functools import partial
from types import FrameType, ModuleType
from typing import Any

from prefix_snapshot._capture.arguments import exchange_from_arguments
from prefix_snapshot._capture.call import InterceptedCall
from prefix_snapshot._capture.callee import callee
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.mock_route import has_sdk_keywords, mock_route
from prefix_snapshot._capture.mock_shape import is_request, may_hold_prompt, names_prompt
from prefix_snapshot._capture.patching import Method, wrap_methods
from prefix_snapshot._capture.recorder import Unreadable, recorders, reporting_failure
from prefix_snapshot._capture.replacements import note_replacement, replaced_by
from prefix_snapshot._capture.shapes.request import Request, named
from prefix_snapshot._capture.watching import watched_request
from prefix_snapshot._core.exchange import Exchange

_PLACEHOLDER = re.compile(r"<(?!mock>)(\w+)>")


def patch_mocks(mock_module: ModuleType) -> Undo:
    # `_mock_call` runs after the signature check: a call that autospec refuses is no request.
    return wrap_methods(mock_module, {"CallableMixin._mock_call": _calling, "_patch.__enter__": _patching})


def _patching(original: Method) -> Method:
    def enter(patcher: Any) -> Any:
        replacement = original(patcher)
        if not patcher.attribute_name:  # `patch.multiple` gives a dict
            note_replacement(patcher.temp_original, replacement)
        return replacement

    return enter


def _calling(original: Method) -> Method:
    def mock_call(mock: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        call = _begin(mock, args, kwargs) if (args or kwargs) and recorders else None
        if call is None:
            return original(mock, *args, **kwargs)
        return call.run(original, (mock, *args), kwargs, mock._mock_return_value)

    return mock_call


def _begin(mock: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> InterceptedCall | None:
    names, is_watched = replaced_by(mock)
    try:
        if not (is_watched or _may_be_request(names, args, kwargs)):
            return None
    except Exception:
        pass  # the closer look tells whether that was a request
    what, frame = f"a call of the mock `{mock._extract_mock_name()}`", sys._getframe(2)
    return InterceptedCall(what, partial(_read, mock, names, args, kwargs, frame, is_watched), watched=is_watched)


def _may_be_request(names: Sequence[str], args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    for value in args:
        if may_hold_prompt(value):
            return True
    for name, value in named(names, args, kwargs) if names else kwargs.items():
        if may_hold_prompt(value) or names_prompt(name, value):
            return True
    return has_sdk_keywords(kwargs)


def _read(
    mock: Any, names: Sequence[str], args: tuple[Any, ...], kwargs: dict[str, Any], frame: FrameType, is_watched: bool
) -> Exchange | None:
    if has_sdk_keywords(kwargs) and (route := mock_route(mock, kwargs, frame)) is not None:
        return _sdk_call(kwargs, route)
    arguments = [*named(names, args, kwargs), *_bound_tools(mock)]
    if is_watched:
        return watched_request(arguments)
    request = Request(arguments)
    return request.exchange() if is_request(request, (mock._extract_mock_name(), callee(frame))) else None


def _sdk_call(arguments: dict[str, Any], route: str) -> Exchange:
    exchange = Exchange(route, b"")
    with reporting_failure("the prompt in a mocked call"):
        exchange = exchange_from_arguments(arguments, route)
        assert isinstance(exchange.body, dict)
        for name in ("system", "tools", "messages", "input"):
            copied = exchange.body.get(name)
            for each in copied if isinstance(copied, list) else [None if type(arguments.get(name)) is str else copied]:
                if isinstance(each, str) and (unread := _PLACEHOLDER.fullmatch(each)):
                    raise Unreadable(f"`{name}` holds a {unread[1]}, which cannot be copied")
    return exchange


def _bound_tools(mock: Any) -> list[tuple[str, Any]]:
    """In `llm.bind_tools(tools).invoke(messages)`, the tools go to another mock than the messages do."""
    owner = mock._mock_new_parent
    for binder in (owner._mock_new_parent, owner._mock_children.get("bind_tools")) if owner is not None else ():
        if getattr(binder, "_mock_name", None) == "bind_tools" and binder._mock_return_value is owner:
            return named(["tools"], *binder.call_args)[:1] if binder.call_args else []
    return []
