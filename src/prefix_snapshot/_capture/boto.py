"""Patches botocore to capture Bedrock calls.

The patches sit above botocore's retries and above `Stubber`, so each call is seen once, whether or not it is sent.
"""

from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from prefix_snapshot._capture.event_stream import parse_response_body
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.in_flight import exchange_in_flight, to_body
from prefix_snapshot._capture.intercepted_call import record_sent
from prefix_snapshot._capture.json_data import to_json_data
from prefix_snapshot._capture.patching import Method, wrap_methods
from prefix_snapshot._capture.recorder import recorders, report_failures
from prefix_snapshot._core.exchange import Exchange, Json


def patch_client(client: ModuleType) -> Undo:
    return wrap_methods(
        client,
        {
            "BaseClient._convert_to_request_dict": _wrap_convert_to_request_dict,
            "BaseClient._make_api_call": _wrap_make_api_call,
        },
    )


def _wrap_convert_to_request_dict(original: Method) -> Method:
    def convert_to_request_dict(client: Any, *args: Any, **kwargs: Any) -> Any:
        request = original(client, *args, **kwargs)
        with report_failures("a botocore request"):
            # Other AWS services have routes that end in /messages too.
            if recorders and client.meta.service_model.service_name == "bedrock-runtime":
                _record_request(request)
        return request

    return convert_to_request_dict


def _record_request(request: dict[str, Any]) -> None:
    recorder = recorders[-1]
    if request["method"] == "POST" and (url := recorder.parse_llm_url(request["url"])):
        exchange = recorder.stamp(Exchange(url, to_body(request["body"])))
        # The enclosing method, which gets the response, finds the exchange there.
        exchange_in_flight.set(exchange)
        record_sent(recorder, exchange)


def _wrap_make_api_call(original: Method) -> Method:
    def make_api_call(*args: Any, **kwargs: Any) -> Any:
        token = exchange_in_flight.set(None)
        try:
            result = original(*args, **kwargs)
            if exchange := exchange_in_flight.get():
                with report_failures("a response"):
                    exchange.response = _watch_response(result)
            return result
        finally:
            exchange_in_flight.reset(token)

    return make_api_call


def _watch_response(result: dict[str, Any]) -> Callable[[], list[Json]]:
    """Return a function that gives the response's JSON documents. A stream is copied as the application reads it."""
    stream = result.get("stream", result.get("body"))
    if stream is None:
        document = to_json_data({key: value for key, value in result.items() if key != "ResponseMetadata"})
        return lambda: [document]
    chunks: list[bytes] = []
    stream._raw_stream = _RawTee(stream._raw_stream, chunks)
    return lambda: parse_response_body(b"".join(chunks))


class _RawTee:
    """Wraps the urllib3 response under a `StreamingBody` or an `EventStream`, and keeps each chunk that is read."""

    def __init__(self, raw: Any, chunks: list[bytes]) -> None:
        self._raw = raw
        self._chunks = chunks

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_raw"), name)

    def __iter__(self) -> Iterator[bytes]:
        return map(self._keep, self._raw)

    def read(self, *args: Any, **kwargs: Any) -> bytes:
        return self._keep(self._raw.read(*args, **kwargs))

    def stream(self, *args: Any, **kwargs: Any) -> Iterator[bytes]:
        return map(self._keep, self._raw.stream(*args, **kwargs))

    def _keep(self, chunk: bytes) -> bytes:
        # A test may put a text file under a `StreamingBody`.
        self._chunks.append(chunk if isinstance(chunk, bytes) else str(chunk).encode(errors="replace"))
        return chunk
