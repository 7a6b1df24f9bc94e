"""Captures what goes through a `requests.Session`, above adapters, cassettes and mocking libraries.

A request is recorded when the session prepares it, because requests-mock and many tests replace `send`.
"""

from collections.abc import Iterator
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from prefix_snapshot._capture.event_stream import parse_response_body
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.in_flight import mark_in_flight, record_request, to_body
from prefix_snapshot._capture.patching import Method, wrap_methods
from prefix_snapshot._capture.recorder import report_failures
from prefix_snapshot._core.exchange import Exchange


def patch(sessions: ModuleType) -> Undo:
    unsent: WeakKeyDictionary[Any, Exchange] = WeakKeyDictionary()

    def wrap_prepare_request(original: Method) -> Method:
        def prepare_request(*args: Any, **kwargs: Any) -> Any:
            prepared = original(*args, **kwargs)
            with report_failures("an HTTP request"):
                if exchange := _record(prepared):
                    unsent[prepared] = exchange
            return prepared

        return prepare_request

    def wrap_send(original: Method) -> Method:
        def send(session: Any, request: Any, **kwargs: Any) -> Any:
            exchange = None
            with report_failures("an HTTP request"):
                if isinstance(request, sessions.PreparedRequest):
                    exchange = unsent.pop(request, None) or _record(request)
                if exchange:
                    exchange.body = to_body(request.body)
            with mark_in_flight(exchange):
                response = original(session, request, **kwargs)
            _watch_response(exchange, response)
            return response

        return send

    def wrap_request(original: Method) -> Method:
        def request(*args: Any, **kwargs: Any) -> Any:
            response = original(*args, **kwargs)
            # If `send` was replaced, the response has not been seen yet.
            for prepared in [*unsent]:
                if getattr(response, "request", None) is prepared:
                    _watch_response(unsent.pop(prepared), response)
            return response

        return request

    return wrap_methods(
        sessions,
        {"Session.prepare_request": wrap_prepare_request, "Session.send": wrap_send, "Session.request": wrap_request},
    )


def _record(request: Any) -> Exchange | None:
    return record_request(request.method, request.url, lambda: request.body, request.headers.get("anthropic-beta"))


def _watch_response(exchange: Exchange | None, response: Any) -> None:
    """Keep what the application reads. Every way to read a stream but `raw` goes through `iter_content`."""
    if exchange is None:
        return
    chunks: list[bytes] = []
    exchange.response = lambda: parse_response_body(b"".join(chunks))

    def keep(chunk: bytes | str) -> bytes | str:
        chunks.append(chunk.encode(response.encoding, "replace") if isinstance(chunk, str) else chunk)
        return chunk

    def iter_content(*args: Any, **kwargs: Any) -> Iterator[bytes | str]:
        if response._content_consumed:
            return original(*args, **kwargs)  # type: ignore[no-any-return]
        return (keep(chunk) for chunk in original(*args, **kwargs))

    with report_failures("a response"):
        if isinstance(response._content, bytes):
            chunks.append(response._content)
        elif response._content is False:
            original, response.iter_content = response.iter_content, iter_content
