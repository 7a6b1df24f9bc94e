"""A call above the wire. It may pass its request on, and then the one nearer the wire counts."""

import inspect
import sys
import weakref
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextvars import ContextVar
from functools import partial
from types import CoroutineType, FunctionType
from typing import Any

from prefix_snapshot._capture.mock_reply import reply_documents
from prefix_snapshot._capture.recorder import Recorder, recorders, reporting_failure
from prefix_snapshot._core.exchange import Exchange

_running: ContextVar["InterceptedCall | None"] = ContextVar("prefix_snapshot_running_call", default=None)


def record_sent(recorder: Recorder, exchange: Exchange) -> None:
    """Records a request in place of the calls that led to it."""
    for call in _enclosing():
        call.passed_on.append(exchange)
    recorder.record(exchange)


def _enclosing() -> Iterator["InterceptedCall"]:
    call = _running.get()
    while call:
        yield call
        call = call.outer


class InterceptedCall:
    """Copies the request at once, and records it when the callee has run."""

    def __init__(self, what: str, read: Callable[[], Exchange | None], *, watched: bool = False) -> None:
        self.passed_on: list[Exchange] = []
        self.outer: InterceptedCall | None = None
        self._what = what
        self._watched = watched
        self._recorder = recorders[-1]
        self._is_open = False
        self._result: Any = None
        self._fixed_result: Any = None
        self._exchange: Exchange | None = None
        self._error: Exception | None = None
        try:
            if exchange := read():
                self._exchange = self._recorder.stamp(exchange)
        except Exception as error:
            self._error = error

    def run(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], fixed_result: Any = None) -> Any:
        """`fixed_result` is a mock's `return_value`, which is handed back whatever it is."""
        __tracebackhide__ = True
        if not (self._exchange or self._error):
            return function(*args, **kwargs)
        flags = function.__code__.co_flags if type(function) is FunctionType else 0
        if flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR):
            return _Stream(self, function(*args, **kwargs))
        self._fixed_result = fixed_result
        with self:
            self._result = function(*args, **kwargs)
        return self._when_awaited() if self._is_pending() else self._result

    def __enter__(self) -> None:
        self.outer, self._is_open = _running.get(), True
        _running.set(self)

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        self._is_open = False
        if error_type is GeneratorExit:  # an abandoned coroutine is closed in any context, during any test
            return
        _running.set(self.outer)
        if not (self._is_pending() or self._sdk_sends_later()):
            with reporting_failure(self._what):
                self._record()

    def _record(self) -> None:
        exchange = self._exchange
        if exchange is None:
            if self._error and not self.passed_on:
                raise self._error
            return
        exchange.response = partial(reply_documents, self._result)
        around = [call._exchange for call in _enclosing() if call._is_open and call._exchange]
        # An SDK call further out has the real body, which is better than one inferred from a fake's arguments.
        others = self.passed_on or [outer for outer in around if exchange.is_inferred and not outer.is_inferred]
        if not others:
            if exchange.is_inferred:  # a worker thread has none of the project's frames
                exchange.caller = next(filter(None, (each.caller for each in (exchange, *around))), None)
            record_sent(self._recorder, exchange)
        elif self._watched:
            exchange.also_seen_as = others
            self._recorder.record(exchange)

    def _is_pending(self) -> bool:
        return type(self._result) is CoroutineType and self._result is not self._fixed_result

    def _sdk_sends_later(self) -> bool:
        """A real stream manager sends when it is entered, a real tool runner when it is iterated."""
        kind = type(self._result)
        return (
            self._result is not self._fixed_result
            and kind.__module__.startswith(("anthropic.", "openai."))
            and kind.__name__.endswith(("Manager", "ToolRunner"))
        )

    def _when_awaited(self) -> Coroutine[Any, Any, Any]:
        pending, self._result = self._result, None

        async def run() -> Any:
            __tracebackhide__ = True
            with self:
                self._result = await pending
            return self._result

        return in_place_of(pending, run())


def in_place_of(pending: Any, coroutine: Any) -> Coroutine[Any, Any, Any]:
    """If a coroutine that awaits another is never awaited, Python then warns once and under the usual name."""
    coroutine.__name__, coroutine.__qualname__ = pending.__name__, pending.__qualname__
    weakref.finalize(coroutine, pending.close)
    return coroutine  # type: ignore[no-any-return]


class _Stream:
    """A generator, sync or async, as its diversion drives it. It has sent its request by its first item."""

    def __init__(self, call: InterceptedCall, generator: Any) -> None:
        self._call: InterceptedCall | None = call
        self._generator = generator

    def __getattr__(self, name: str) -> Any:
        return getattr(self._generator, name)

    def __iter__(self) -> "_Stream":
        return self

    def __next__(self) -> Any:
        __tracebackhide__ = True
        call, self._call = self._call, None
        if call is None:
            return next(self._generator)
        with call:
            return next(self._generator)

    def asend(self, value: Any) -> Awaitable[Any]:
        call, self._call = self._call, None
        return self._generator.asend(value) if call is None else self._first(call)

    async def _first(self, call: InterceptedCall) -> Any:
        __tracebackhide__ = True
        # The diversion closes this generator. An event loop that knew of both would close them in a race.
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(None, lambda generator: None)
        step = self._generator.asend(None)
        sys.set_asyncgen_hooks(*hooks)
        with call:
            return await step
