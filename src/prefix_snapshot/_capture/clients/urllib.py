"""Captures what goes through `urllib.request`, above its handlers, redirects and cassettes."""

from types import ModuleType
from typing import Any

from prefix_snapshot._capture.event_stream import parse_response_body
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.in_flight import mark_in_flight, record_request, to_body
from prefix_snapshot._capture.patching import Method, wrap_methods
from prefix_snapshot._capture.recorder import recorders, report_failures
from prefix_snapshot._core.exchange import Exchange

_READING_METHODS = ("read", "read1", "readinto", "readline")


def patch(urllib_request: ModuleType) -> Undo:
    def wrap_open(original: Method) -> Method:
        def open_url(opener: Any, fullurl: Any, data: Any = None, *args: Any, **kwargs: Any) -> Any:
            exchange = None
            with report_failures("an HTTP request"):
                exchange = _record(fullurl, data)
            with mark_in_flight(exchange):
                response = original(opener, fullurl, data, *args, **kwargs)
            if exchange:
                with report_failures("a response"):
                    _watch_response(exchange, response)
            return response

        return open_url

    return wrap_methods(urllib_request, {"OpenerDirector.open": wrap_open})


def read_mocked_request(value: Any) -> Exchange | None:
    """Return the exchange for a `Request` to an LLM route, as a mock of `urlopen` gets it. Else return None."""
    if type(value).__module__ == "urllib.request" and type(value).__name__ == "Request":
        url = recorders[-1].parse_llm_url(value.full_url)
        if url and value.data is not None:
            return Exchange(url, to_body(value.data), value.get_header("Anthropic-beta", ""))
    return None


def _record(request: Any, data: Any) -> Exchange | None:
    if isinstance(request, str):
        return record_request("GET" if data is None else "POST", request, lambda: data, "")
    body = request.data if data is None else data
    method = getattr(request, "method", None) or ("GET" if body is None else "POST")
    return record_request(method, request.full_url, lambda: body, request.get_header("Anthropic-beta"))


def _watch_response(exchange: Exchange, response: Any) -> None:
    chunks: list[bytes] = []
    exchange.response = lambda: parse_response_body(b"".join(chunks))

    def wrap_read(original: Method) -> Method:
        def read(*args: Any, **kwargs: Any) -> Any:
            start = len(chunks)
            result = original(*args, **kwargs)
            # These methods call each other, so this result replaces what inner calls have added.
            chunks[start:] = [to_body(memoryview(args[0])[:result] if isinstance(result, int) else result)]
            return result

        return read

    for name in _READING_METHODS:
        if hasattr(response, name):
            setattr(response, name, wrap_read(getattr(response, name)))
