"""The seam in botocore. It lies above retries and above `Stubber`, so each call is seen once, sent or not."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from prefix_snapshot._capture.call import record_sent
from prefix_snapshot._capture.event_stream import parse_response_body
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.patching import Method, wrap_methods
from prefix_snapshot._capture.plain import plain
from prefix_snapshot._capture.recorder import recorders, reporting_failure
from prefix_snapshot._core.exchange import Exchange, Json

_serialized: ContextVar[Exchange | None] = ContextVar("prefix_snapshot_serialized", default=None)


def patch_client(client: ModuleType) -> Undo:
    return wrap_methods(
        client, {"BaseClient._convert_to_request_dict": _serializing, "BaseClient._make_api_call": _calling}
    )


def _serializing(original: Method) -> Method:
    def convert_to_request_dict(client: Any, *args: Any, **kwargs: Any) -> Any:
        request = original(client, *args, **kwargs)
        with reporting_failure("a botocore request"):
            # Other AWS services have routes that end in /messages too.
            if recorders and client.meta.service_model.service_name == "bedrock-runtime":
                _record(request)
        return request

    return convert_to_request_dict


def _record(request: dict[str, Any]) -> None:
    recorder = recorders[-1]
    if request["method"] == "POST" and (url := recorder.llm_url(request["url"])):
        body = request["body"]
        # `invoke_model` also takes a file, which reading would use up.
        exchange = recorder.stamp(Exchange(url, bytes(body) if isinstance(body, bytes | bytearray) else b""))
        _serialized.set(exchange)
        record_sent(recorder, exchange)


def _calling(original: Method) -> Method:
    def make_api_call(*args: Any, **kwargs: Any) -> Any:
        token = _serialized.set(None)
        try:
            result = original(*args, **kwargs)
            if exchange := _serialized.get():
                with reporting_failure("a response"):
                    exchange.response = _watch(result)
            return result
        finally:
            _serialized.reset(token)

    return make_api_call


def _watch(result: dict[str, Any]) -> Callable[[], list[Json]]:
    stream = result.get("stream", result.get("body"))
    if stream is None:
        document = plain({key: value for key, value in result.items() if key != "ResponseMetadata"})
        return lambda: [document]
    chunks: list[bytes] = []
    stream._raw_stream = _RawTee(stream._raw_stream, chunks)
    return lambda: parse_response_body(b"".join(chunks))


class _RawTee:
    """Stands in for the urllib3 response under a `StreamingBody` or an `EventStream`."""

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
