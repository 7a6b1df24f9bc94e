"""Tracks calls that are intercepted above the HTTP layer, so that one request is recorded only once.

A mock, a framework's model or a watched function may answer a request itself, or pass the request on to another
intercepted call or to an HTTP client. When a request is passed on, the version nearest the network is recorded.
"""

import inspect
import sys
import weakref
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextvars import ContextVar
from functools import partial
from types import CoroutineType, FunctionType
from typing import Any

from prefix_snapshot._capture.mock_reply import read_mock_reply
from prefix_snapshot._capture.recorder import Recorder, recorders, report_failures
from prefix_snapshot._core.exchange import Exchange

_running_call: ContextVar["InterceptedCall | None"] = ContextVar("prefix_snapshot_running_call", default=None)


def record_sent(recorder: Recorder, exchange: Exchange) -> None:
    """Record a request, and tell the intercepted calls that led to the request that they have passed theirs on."""
    for call in _iter_enclosing_calls():
        call.passed_on.append(exchange)
    recorder.record(exchange)


def _iter_enclosing_calls() -> Iterator["InterceptedCall"]:
    """Yield the intercepted calls that led to the running code, innermost first."""
    call = _running_call.get()
    while call:
        yield call
        call = call.outer


class InterceptedCall:
    """One call of a mock, a framework's model or a watched function.

    The request is copied at once, since the callee may change its arguments, and is recorded after the callee has run.
    `description` names the call in a failure message. A `watched` call is recorded even if it passes its request on.
    """

    def __init__(self, description: str, read_request: Callable[[], Exchange | None], *, watched: bool = False) -> None:
        self.passed_on: list[Exchange] = []
        self.outer: InterceptedCall | None = None
        self._description = description
        self._is_watched = watched
        self._recorder = recorders[-1]
        self._is_open = False
        self._result: Any = None
        self._fixed_result: Any = None
        self._exchange: Exchange | None = None
        self._read_error: Exception | None = None
        try:
            if exchange := read_request():
                self._exchange = self._recorder.stamp(exchange)
        except Exception as error:
            self._read_error = error

    def run(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], fixed_result: Any = None) -> Any:
        """Call the function, arrange for the request to be recorded, and return the result.

        `fixed_result` is a mock's `return_value`. That value is returned untouched, even if it is a coroutine.
        """
        __tracebackhide__ = True
        if not (self._exchange or self._read_error):
            return function(*args, **kwargs)
        flags = function.__code__.co_flags if type(function) is FunctionType else 0
        if flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR):
            return _InterceptedGenerator(self, function(*args, **kwargs))
        self._fixed_result = fixed_result
        with self:
            self._result = function(*args, **kwargs)
        return self._record_when_awaited() if self._is_result_pending() else self._result

    def __enter__(self) -> None:
        self.outer, self._is_open = _running_call.get(), True
        _running_call.set(self)

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        self._is_open = False
        if error_type is GeneratorExit:  # an abandoned coroutine is closed in any context, during any test
            return
        _running_call.set(self.outer)
        if not (self._is_result_pending() or self._sdk_sends_later()):
            with report_failures(self._description):
                self._record()

    def _record(self) -> None:
        exchange = self._exchange
        if exchange is None:
            if self._read_error and not self.passed_on:
                raise self._read_error
            return
        exchange.response = partial(read_mock_reply, self._result)
        outer_exchanges = [call._exchange for call in _iter_enclosing_calls() if call._is_open and call._exchange]
        better_exchanges = self.passed_on
        if not better_exchanges and exchange.is_inferred:
            # An SDK call further out has the real body, which is better than one inferred from a fake's arguments.
            better_exchanges = [outer for outer in outer_exchanges if not outer.is_inferred]
        if not better_exchanges:
            if exchange.is_inferred and not exchange.caller:  # a worker thread has none of the project's frames
                exchange.caller = next((outer.caller for outer in outer_exchanges if outer.caller), None)
            record_sent(self._recorder, exchange)
        elif self._is_watched:
            exchange.also_seen_as = better_exchanges
            self._recorder.record(exchange)

    def _is_result_pending(self) -> bool:
        return type(self._result) is CoroutineType and self._result is not self._fixed_result

    def _sdk_sends_later(self) -> bool:
        """Return whether the result is an SDK object that has not sent its request yet.

        A real stream manager sends when it is entered, and a real tool runner when it is iterated.
        """
        result_type = type(self._result)
        return (
            self._result is not self._fixed_result
            and result_type.__module__.startswith(("anthropic.", "openai."))
            and result_type.__name__.endswith(("Manager", "ToolRunner"))
        )

    def _record_when_awaited(self) -> Coroutine[Any, Any, Any]:
        """Return a coroutine that awaits the callee's coroutine and then records the request."""
        pending, self._result = self._result, None

        async def run() -> Any:
            __tracebackhide__ = True
            with self:
                self._result = await pending
            return self._result

        return disguise_coroutine(pending, run())


def disguise_coroutine(pending: Any, wrapper: Any) -> Coroutine[Any, Any, Any]:
    """Return `wrapper`, a coroutine that awaits `pending`, under the name of `pending`.

    If the application never awaits the result, Python then warns only once, and with the name that the user expects.
    """
    wrapper.__name__, wrapper.__qualname__ = pending.__name__, pending.__qualname__
    weakref.finalize(wrapper, pending.close)
    return wrapper  # type: ignore[no-any-return]


class _InterceptedGenerator:
    """Wraps a sync or async generator, and records the request when the first item is produced.

    A generator has sent its request by then. Only the trampoline of a patched function iterates over this wrapper.
    """

    def __init__(self, call: InterceptedCall, generator: Any) -> None:
        self._call: InterceptedCall | None = call
        self._generator = generator

    def __getattr__(self, name: str) -> Any:
        return getattr(self._generator, name)

    def __iter__(self) -> "_InterceptedGenerator":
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
        return self._generator.asend(value) if call is None else self._await_first_item(call)

    async def _await_first_item(self, call: InterceptedCall) -> Any:
        __tracebackhide__ = True
        # Hide this generator from the event loop. The trampoline, itself an async generator, closes this one,
        # and a loop that knew of both would close the two in a race.
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(None, lambda generator: None)
        first_step = self._generator.asend(None)
        sys.set_asyncgen_hooks(*hooks)
        with call:
            return await first_step
