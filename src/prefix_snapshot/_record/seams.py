"""Where `record` sees calls: just above the transports of httpx and botocore.

That is below the plugin's seams, so both can run at once. It also passes over mocks, and gives each attempt its time.
"""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from prefix_snapshot._capture.event_stream import parse_response_body
from prefix_snapshot._capture.http_response import ResponseWatcher
from prefix_snapshot._capture.imports import Undo
from prefix_snapshot._capture.patching import Method, wrap_methods
from prefix_snapshot._record.calls import RecordedCall, begin, failing_softly


def _patch_httpx(httpx: ModuleType) -> Undo:
    responses = ResponseWatcher(httpx)

    def follow(call: RecordedCall | None, response: Any, *, is_async: bool) -> Any:
        if call:
            with failing_softly():
                call.answered(response.status_code, responses.watch(response, is_async=is_async))
                if hasattr(response, "_content"):
                    call.end()
                else:
                    (_end_on_aclose if is_async else _end_on_close)(response.stream, call)
        return response

    def sending(original: Method) -> Method:
        def send(client: Any, request: Any) -> Any:
            with _sending(request, "_content") as call:
                return follow(call, original(client, request), is_async=False)

        return send

    def sending_async(original: Method) -> Method:
        async def send(client: Any, request: Any) -> Any:
            with _sending(request, "_content") as call:
                return follow(call, await original(client, request), is_async=True)

        return send

    return wrap_methods(
        httpx, {"Client._send_single_request": sending, "AsyncClient._send_single_request": sending_async}
    )


def _patch_botocore(endpoint: ModuleType) -> Undo:
    def sending(original: Method) -> Method:
        def send(self: Any, request: Any) -> Any:
            # Other AWS services have routes that end in /messages too.
            if "/model/" not in request.url:
                return original(self, request)
            with _sending(request, "body") as call:
                response = original(self, request)
            if call:
                with failing_softly():
                    _follow_botocore(call, response, is_streamed=request.stream_output)
            return response

        return send

    return wrap_methods(endpoint, {"Endpoint._send": sending})


SEAMS: dict[str, Callable[[ModuleType], Undo]] = {
    "httpx": _patch_httpx,
    "httpx2": _patch_httpx,
    "botocore.endpoint": _patch_botocore,
}


@contextmanager
def _sending(request: Any, body: str) -> Iterator[RecordedCall | None]:
    call = None
    with failing_softly():
        betas = request.headers.get("anthropic-beta")
        call = begin(request.method, str(request.url), getattr(request, body, None), betas)
    try:
        yield call
    except BaseException:
        if call:
            call.failed()
        raise


def _end_on_close(stream: Any, call: RecordedCall) -> None:
    close = stream.close

    def close_and_end() -> None:
        try:
            close()
        finally:
            end()

    # It also runs if the application drops the stream, or exits.
    stream.close, end = close_and_end, weakref.finalize(stream, call.end)


def _end_on_aclose(stream: Any, call: RecordedCall) -> None:
    aclose = stream.aclose

    async def close_and_end() -> None:
        try:
            await aclose()
        finally:
            end()

    stream.aclose, end = close_and_end, weakref.finalize(stream, call.end)


def _follow_botocore(call: RecordedCall, response: Any, *, is_streamed: bool) -> None:
    chunks: list[bytes] = [] if is_streamed else [response.content]
    call.answered(response.status_code, lambda: parse_response_body(b"".join(chunks)))
    if is_streamed:
        response.raw = _RawCopy(response.raw, chunks, call)
    else:
        call.end()


class _RawCopy:
    """Stands in for urllib3's response, which closes itself once it is read to the end."""

    def __init__(self, raw: Any, chunks: list[bytes], call: RecordedCall) -> None:
        self._raw = raw
        self._chunks = chunks
        self._end = weakref.finalize(self, call.end)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_raw"), name)

    def __iter__(self) -> Iterator[bytes]:
        return self._copied(self._raw)

    def stream(self, *args: Any, **kwargs: Any) -> Iterator[bytes]:
        return self._copied(self._raw.stream(*args, **kwargs))

    def read(self, *args: Any, **kwargs: Any) -> Any:
        self._chunks.append(chunk := self._raw.read(*args, **kwargs))
        if getattr(self._raw, "closed", False):
            self._end()
        return chunk

    def close(self) -> None:
        self._raw.close()
        self._end()

    def _copied(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._chunks.append(chunk)
            yield chunk
        self._end()
