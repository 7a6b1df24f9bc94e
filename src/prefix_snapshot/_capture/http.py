"""The seams in httpx, httpx2 and the two SDKs above them.

`_send_handling_auth` runs once per attempt, above transports, cassettes and redirects. The public `send` will not
do: openai notices a patch on it and buffers differently. The SDKs' `_build_request` is for tests that mock `send`.
Nothing here may raise, since an SDK would retry and then report a connection error.
"""

from contextvars import ContextVar
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from prefix_snapshot._capture.call import record_sent
from prefix_snapshot._capture.http_response import ResponseWatcher
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.patching import Method, wrap_methods
from prefix_snapshot._capture.recorder import recorders, reporting_failure
from prefix_snapshot._core.exchange import Exchange


@dataclass(slots=True)
class _Attempt:
    exchange: Exchange
    unsent_request: Any = None


# An SDK builds, sends and retries a request in one thread or task.
_latest: ContextVar[_Attempt | None] = ContextVar("prefix_snapshot_latest_attempt", default=None)


def patch_sdk(base_client: ModuleType) -> Undo:
    def building(original: Method) -> Method:
        def build_request(*args: Any, **kwargs: Any) -> Any:
            request = original(*args, **kwargs)
            with reporting_failure("an SDK's request"):
                if attempt := _begin(request, is_retry=bool(kwargs.get("retries_taken"))):
                    attempt.unsent_request = request
            return request

        return build_request

    return wrap_methods(base_client, {"BaseClient._build_request": building})


def patch_clients(httpx: ModuleType) -> Undo:
    responses = ResponseWatcher(httpx)

    def sending(original: Method) -> Method:
        def send(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
            exchange = _sent(request)
            response = original(client, request, *args, **kwargs)
            if exchange:
                with reporting_failure("a response"):
                    exchange.response = responses.watch(response, is_async=False)
            return response

        return send

    def sending_async(original: Method) -> Method:
        async def send(client: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
            exchange = _sent(request)
            response = await original(client, request, *args, **kwargs)
            if exchange:
                with reporting_failure("a response"):
                    exchange.response = responses.watch(response, is_async=True)
            return response

        return send

    return wrap_methods(
        httpx, {"Client._send_handling_auth": sending, "AsyncClient._send_handling_auth": sending_async}
    )


def _sent(request: Any) -> Exchange | None:
    with reporting_failure("an HTTP request"):
        attempt = _latest.get()
        if attempt and _is_same(attempt.unsent_request, request):
            attempt.unsent_request = None
            attempt.exchange.body = _body(request)
            return attempt.exchange
        if attempt := _begin(request, is_retry=_is_retry(request)):
            return attempt.exchange
    return None


def _is_retry(request: Any) -> bool:
    """Other SDKs from the same generator number their attempts in this header."""
    return bool(getattr(request, "headers", {}).get("x-stainless-retry-count", "0") != "0")


def _is_same(built: Any, sent: Any) -> bool:
    """A client that overrides `send` may put the same body into a request of its own."""
    return built is not None and (built is sent or _body(built) is _body(sent))


def _begin(request: Any, *, is_retry: bool) -> _Attempt | None:
    if not recorders or getattr(request, "method", None) != "POST":
        return None
    recorder = recorders[-1]
    url = recorder.llm_url(str(request.url))
    if url is None:
        return None
    body = _body(request)
    attempt = _latest.get()
    if not (is_retry and attempt and attempt.exchange.body == body):
        attempt = _Attempt(recorder.stamp(Exchange(url, body, request.headers.get("anthropic-beta", ""))))
        _latest.set(attempt)
        record_sent(recorder, attempt.exchange)
    return attempt


def _body(request: Any) -> bytes:
    """Empty for a streamed upload, which reading would use up."""
    return getattr(request, "_content", b"")
