"""The seam in `unittest.mock`, for suites whose calls never reach HTTP."""

import sys
import weakref
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from types import CoroutineType, ModuleType
from typing import Any

from prefix_snapshot._capture.arguments import exchange_from_arguments
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.mock_reply import reply_documents
from prefix_snapshot._capture.mock_route import looks_like_prompt, mock_route
from prefix_snapshot._capture.patching import Method, wrap_methods
from prefix_snapshot._capture.recorder import Recorder, forwarded, recorders
from prefix_snapshot._core.exchange import Exchange


def patch_mocks(mock_module: ModuleType) -> Undo:
    # Runs after the signature check: a call that autospec refuses is no request.
    return wrap_methods(mock_module, {"CallableMixin._mock_call": _calling})


def _calling(original: Method) -> Method:
    def mock_call(mock: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        call = _begin(mock, kwargs) if looks_like_prompt(kwargs) else None
        if call is None:
            return original(mock, *args, **kwargs)
        with call:
            call.result = original(mock, *args, **kwargs)
        return call.when_awaited() if call.is_pending else call.result

    return mock_call


def _begin(mock: Any, arguments: dict[str, Any]) -> "_MockCall | None":
    with suppress(Exception):
        recorder = recorders[-1]
        route = mock_route(mock, arguments, sys._getframe(2))
        if route is not None:
            try:
                exchange = exchange_from_arguments(arguments, route)
            except Exception:
                exchange = Exchange(route, b"")  # reported as unreadable, not dropped
            return _MockCall(mock, recorder, recorder.stamp(exchange))
    return None


class _MockCall:
    """Is recorded once the mock has run, unless the mock passed the call on and that request was recorded."""

    def __init__(self, mock: Any, recorder: Recorder, exchange: Exchange) -> None:
        self._fixed_result = mock._mock_return_value
        self._recorder = recorder
        self._exchange = exchange
        self._passed_on: list[Exchange] = []
        self.result: Any = None

    @property
    def is_pending(self) -> bool:
        return type(self.result) is CoroutineType and self.result is not self._fixed_result

    def __enter__(self) -> None:
        self._outer = forwarded.get()
        forwarded.set(self._passed_on)

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        if error_type is GeneratorExit:  # an abandoned coroutine is closed in any context, during any test
            return
        forwarded.set(self._outer)
        if self._passed_on:
            if self._outer is not None:
                self._outer += self._passed_on
        elif not (self.is_pending or self._sdk_sends_later()):
            self._exchange.response = partial(reply_documents, self.result)
            with suppress(Exception):
                self._recorder.record(self._exchange)

    def _sdk_sends_later(self) -> bool:
        """A real stream manager sends when it is entered, a real tool runner when it is iterated."""
        kind = type(self.result)
        return (
            self.result is not self._fixed_result
            and kind.__module__.startswith(("anthropic.", "openai."))
            and kind.__name__.endswith(("Manager", "ToolRunner"))
        )

    def when_awaited(self) -> Coroutine[Any, Any, Any]:
        pending, self.result = self.result, None

        async def run() -> Any:
            __tracebackhide__ = True
            with self:
                self.result = await pending
            return self.result

        coroutine: Any = run()
        # If it is never awaited, Python warns once and under the usual name.
        coroutine.__name__, coroutine.__qualname__ = pending.__name__, pending.__qualname__
        weakref.finalize(coroutine, pending.close)
        return coroutine  # type: ignore[no-any-return]
