"""Watches every call of the project's own functions for a prompt. Only `--prefix-coverage` pays for that."""

import inspect
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FrameType
from typing import Any, NamedTuple

from prefix_snapshot._capture.caller import Application
from prefix_snapshot._capture.diverting import is_diversion
from prefix_snapshot._capture.mock_shape import is_request, may_hold_prompt, names_prompt, says_model
from prefix_snapshot._capture.shapes.request import Request, meaning_of
from prefix_snapshot._capture.watching import watched_result
from prefix_snapshot._core.exchange import Exchange

_SHORTEST = 24
_LOOKS_IN_A_TEST = 8
_TEXTS_OF_A_FUNCTION = 16


class PromptCandidate(NamedTuple):
    file: str
    line: int
    module: str
    name: str
    is_result: bool
    text: str
    """What a watch on the function would guard."""
    overridden: str
    """The watch line for the method that it overrides, which would cover it and its like."""
    is_alone: bool = False
    """Whether its test made no request."""


class PromptCandidateFinder:
    def __init__(self, application: Application) -> None:
        self.found: set[PromptCandidate] = set()
        self._application = application
        self._in_this_test: list[PromptCandidate] = []
        self._looks: Counter[tuple[CodeType, str]] = Counter()
        self._texts: Counter[tuple[object, ...]] = Counter()
        self._is_on = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        own, for_new_threads = sys.getprofile(), threading.getprofile()
        self._is_on = True
        threading.setprofile(self._profile)
        sys.setprofile(self._profile)
        try:
            yield
        finally:
            sys.setprofile(own)
            threading.setprofile(for_new_threads)
            self._is_on = False

    def end_test(self, made_requests: bool) -> None:
        for sighting in dict.fromkeys(each._replace(is_alone=not made_requests) for each in self._in_this_test):
            function = (*sighting[:5], made_requests)
            if sighting not in self.found and self._texts[function] < _TEXTS_OF_A_FUNCTION:
                self._texts[function] += 1
                self.found.add(sighting)
        self._in_this_test.clear()
        self._looks.clear()

    def _profile(self, frame: FrameType, event: str, result: Any) -> None:
        if event != "call" and (event != "return" or result is None):
            return
        code = frame.f_code
        if not (self._is_on and (file := self._application.relative(code.co_filename))):
            return
        if self._looks[code, event] >= _LOOKS_IN_A_TEST or not _can_be_watched(code):
            return
        # What cannot be read could not be watched either.
        with suppress(Exception):
            if exchange := _taken(frame) if event == "call" else _returned(code, result):
                self._looks[code, event] += 1
                if len(text := _static_text(exchange)) >= _SHORTEST:
                    place = (file, code.co_firstlineno, frame.f_globals["__name__"], code.co_name)
                    self._in_this_test.append(PromptCandidate(*place, event == "return", text, self._overridden(frame)))

    def _overridden(self, frame: FrameType) -> str:
        name = frame.f_code.co_name
        for base in reversed(type(frame.f_locals.get("self")).__mro__):
            code = getattr(vars(base).get(name), "__code__", None)
            if code and self._application.relative(code.co_filename) and "<" not in base.__qualname__:
                return f"{base.__module__}:{base.__qualname__}.{name}"
        return ""


def _can_be_watched(code: CodeType) -> bool:
    return not (is_diversion(code) or code.co_name.startswith(("test_", "__init__", "__post_init__")))


def _taken(frame: FrameType) -> Exchange | None:
    names, rest, keywords, values = inspect.getargvalues(frame)
    arguments = [(name, values[name]) for name in names]
    arguments += [*(("", value) for value in values.get(rest or "", ())), *values.get(keywords or "", {}).items()]
    name = f"{type(values['self']).__name__}.{frame.f_code.co_name}" if "self" in values else frame.f_code.co_name
    takes_text = any(meaning_of(key) == "question" and type(value) is str for key, value in arguments)
    if not (takes_text or any(may_hold_prompt(value) or names_prompt(key, value) for key, value in arguments)):
        return None
    request = Request(arguments)
    if takes_text and says_model(name) and not request.has_history:
        request.take_text_as_system()
        return request.exchange()
    return request.exchange() if is_request(request, [name]) else None


def _returned(code: CodeType, result: Any) -> Exchange | None:
    if code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR):
        return None
    is_prose = type(result) is str and result.count(" ", 0, 400) > 4
    is_blocks = type(result) is list and result and type(result[0]) is dict and "text" in result[0]
    return watched_result(result) if is_prose or is_blocks or may_hold_prompt(result) else None


def _static_text(exchange: Exchange) -> str:
    assert isinstance(exchange.body, dict)
    texts = [tool.get("function", tool).get("description") for tool in exchange.body.get("tools", ())]
    contents = [each["content"] for each in exchange.body["messages"] if each["role"] in ("system", "developer")]
    for content in (exchange.body.get("system"), *contents):
        texts += [part.get("text") for part in content] if isinstance(content, list) else [content]
    return "\n".join(filter(None, texts))
