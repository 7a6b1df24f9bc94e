"""Finds functions in the user's project that take or return a prompt, as suggestions for `prefix_watch`.

It looks at the calls of all the project's functions. That is slow, so it runs only under `--prefix-coverage`.
"""

import inspect
from collections import Counter
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any, NamedTuple

from prefix_snapshot._capture.call_events import CallEvents, Event
from prefix_snapshot._capture.code_patching import is_trampoline
from prefix_snapshot._capture.json_data import is_mock
from prefix_snapshot._capture.project_frames import Application
from prefix_snapshot._capture.request_heuristics import has_model_word, is_prompt_argument, is_request, may_hold_prompt
from prefix_snapshot._capture.shapes.messages import get_role
from prefix_snapshot._capture.shapes.request import InferredRequest, classify_name
from prefix_snapshot._capture.watching import read_watched_result
from prefix_snapshot._core.exchange import Exchange

_MIN_PROMPT_CHARS = 24
_MAX_READS_PER_FUNCTION_IN_TEST = 8
_MAX_TEXTS_PER_FUNCTION = 16
_MAX_CALLS_WITHOUT_PROMPT = 100
"""A function that has never had a prompt in so many calls is not looked at again."""
# A returned string counts as prose if it has this many spaces near its start.
_MIN_PROSE_SPACES = 5
_PROSE_SAMPLE_CHARS = 400


class PromptCandidate(NamedTuple):
    """A function that was seen to take a prompt or, if `is_result` is set, to return one."""

    file: str
    line: int
    module: str
    name: str
    is_result: bool
    text: str
    """The prompt text that a watch on the function would guard."""
    overridden: str
    """The watch line for the base method, which would cover this function and every other override."""
    is_alone: bool = False
    """Whether the test that called the function made no request."""


class PromptCandidateFinder:
    """Collects the candidates of a test run in `candidates`."""

    def __init__(self, application: Application) -> None:
        self.candidates: set[PromptCandidate] = set()
        self._application = application
        self._test_candidates: list[PromptCandidate] = []
        self._read_counts: Counter[tuple[int, str]] = Counter()
        self._text_counts: Counter[tuple[object, ...]] = Counter()
        self._calls_without_prompt: Counter[tuple[int, str]] = Counter()
        self._had_prompt: set[tuple[int, str]] = set()
        self.events = CallEvents(self._inspect)
        self.is_in_test = False

    def end_test(self, made_requests: bool) -> None:
        """Add the candidates of the test that has just run to `candidates`."""
        for candidate in dict.fromkeys(seen._replace(is_alone=not made_requests) for seen in self._test_candidates):
            function = (
                candidate.file,
                candidate.line,
                candidate.module,
                candidate.name,
                candidate.is_result,
                made_requests,
            )
            if candidate not in self.candidates and self._text_counts[function] < _MAX_TEXTS_PER_FUNCTION:
                self._text_counts[function] += 1
                self.candidates.add(candidate)
        self._test_candidates.clear()
        self._read_counts.clear()

    def _inspect(self, frame: FrameType, event: Event, result: Any) -> bool:
        """Return whether later events of this kind in this function are worth a look."""
        code = frame.f_code
        if not ((file := self._application.relative(code.co_filename)) and _can_be_watched(code)):
            return False
        key = id(code), event
        if not self.is_in_test or self._read_counts[key] >= _MAX_READS_PER_FUNCTION_IN_TEST:
            return True
        # A call that cannot be read here could not be read by a watch either, so it is no candidate.
        with suppress(Exception):
            if exchange := _read_arguments(frame) if event == "call" else _read_result(code, result):
                self._read_counts[key] += 1
                if len(text := _extract_static_text(exchange)) >= _MIN_PROMPT_CHARS:
                    self._had_prompt.add(key)
                    place = (file, code.co_firstlineno, frame.f_globals["__name__"], code.co_name)
                    base_method = self._find_base_method(frame)
                    self._test_candidates.append(PromptCandidate(*place, event == "return", text, base_method))
        self._calls_without_prompt[key] += 1
        return key in self._had_prompt or self._calls_without_prompt[key] < _MAX_CALLS_WITHOUT_PROMPT

    def _find_base_method(self, frame: FrameType) -> str:
        """Return the watch line for the running method in the project's topmost class that defines it, or else ""."""
        name = frame.f_code.co_name
        for base in reversed(type(frame.f_locals.get("self")).__mro__):
            code = getattr(vars(base).get(name), "__code__", None)
            if code and self._application.relative(code.co_filename) and "<" not in base.__qualname__:
                return f"{base.__module__}:{base.__qualname__}.{name}"
        return ""


def _can_be_watched(code: CodeType) -> bool:
    return not (is_trampoline(code) or code.co_name.startswith(("test_", "__init__", "__post_init__")))


def _read_arguments(frame: FrameType) -> Exchange | None:
    """Return the request in the arguments of a running function, or None if there is none."""
    names, varargs, varkw, values = inspect.getargvalues(frame)
    arguments = [(name, values[name]) for name in names]
    arguments += [*(("", value) for value in values.get(varargs or "", ())), *values.get(varkw or "", {}).items()]
    name = f"{type(values['self']).__name__}.{frame.f_code.co_name}" if "self" in values else frame.f_code.co_name
    takes_text = any(classify_name(key) == "question" and type(value) is str for key, value in arguments)
    if not (takes_text or any(may_hold_prompt(value) or is_prompt_argument(key, value) for key, value in arguments)):
        return None
    request = InferredRequest(arguments)
    if takes_text and has_model_word(name) and not request.has_history:
        request.take_text_as_system()
        return request.build_exchange()
    return request.build_exchange() if is_request(request, [name]) else None


def _read_result(code: CodeType, result: Any) -> Exchange | None:
    """Return the request in a function's result, or None if there is none."""

    if result is None or code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR):
        return None
    is_prose = type(result) is str and result.count(" ", 0, _PROSE_SAMPLE_CHARS) >= _MIN_PROSE_SPACES
    is_blocks = type(result) is list and result and type(result[0]) is dict and "text" in result[0]
    is_message = type(result) not in (str, list, tuple) and not is_mock(result) and get_role(result) == "system"
    return read_watched_result(result) if is_prose or is_blocks or is_message or may_hold_prompt(result) else None


def _extract_static_text(exchange: Exchange) -> str:
    """Return the tool descriptions and the system text of a request, joined by newlines."""
    assert isinstance(exchange.body, dict)
    texts = [tool.get("function", tool).get("description") for tool in exchange.body.get("tools", ())]
    contents = [
        message["content"] for message in exchange.body["messages"] if message["role"] in ("system", "developer")
    ]
    for content in (exchange.body.get("system"), *contents):
        texts += [part.get("text") for part in content] if isinstance(content, list) else [content]
    return "\n".join(filter(None, texts))
