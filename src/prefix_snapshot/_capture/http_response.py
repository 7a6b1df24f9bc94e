"""Keeps a copy of what the application reads from an httpx response, without reading ahead of the application."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import ModuleType
from typing import Any

from prefix_snapshot._capture.event_stream import parse_response_body
from prefix_snapshot._core.exchange import Json


class ResponseWatcher:
    """Watches the responses of one HTTP library, which is either httpx or httpx2."""

    def __init__(self, httpx: ModuleType) -> None:
        self._httpx = httpx

    def watch(self, response: Any, *, is_async: bool) -> Callable[[], list[Json]]:
        """Return a function that parses as much of the body as the application has read.

        The function holds only bytes, so it keeps no connection or credential alive.
        """
        if hasattr(response, "_content"):
            return partial(parse_response_body, response.content)
        chunks: list[bytes] = []
        response.stream = (self._async_tee_class if is_async else self._sync_tee_class)(response.stream, chunks)
        return partial(self._decode_and_parse, chunks, response.headers.get("content-encoding", "identity"))

    # httpx requires a stream to inherit from its own base classes, so the classes are built for each library.
    @cached_property
    def _sync_tee_class(self) -> type:
        return type("SyncTee", (_SyncTee, self._httpx.SyncByteStream), {})

    @cached_property
    def _async_tee_class(self) -> type:
        return type("AsyncTee", (_AsyncTee, self._httpx.AsyncByteStream), {})

    def _decode_and_parse(self, chunks: list[bytes], encoding: str) -> list[Json]:
        if encoding == "identity":
            return parse_response_body(b"".join(chunks))
        content = bytearray()
        replay = self._httpx.Response(200, headers={"content-encoding": encoding}, content=iter(chunks.copy()))
        with suppress(self._httpx.DecodingError):
            for part in replay.iter_bytes():
                content += part
        return parse_response_body(bytes(content))


class _Tee:
    """Wraps a response stream, and appends each chunk that is read to `chunks`."""

    def __init__(self, stream: Any, chunks: list[bytes]) -> None:
        self._watched = stream
        self._chunks = chunks

    def __getattr__(self, name: str) -> Any:
        """Forward other attributes to the wrapped stream. For example, httpx2 asks for `elapsed`."""
        return getattr(object.__getattribute__(self, "_watched"), name)


class _SyncTee(_Tee):
    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._watched:
            self._chunks.append(chunk)
            yield chunk

    def close(self) -> None:
        self._watched.close()


class _AsyncTee(_Tee):
    def __aiter__(self) -> AsyncIterator[bytes]:
        return _AsyncChunks(aiter(self._watched), self._chunks)

    async def aclose(self) -> None:
        await self._watched.aclose()


class _AsyncChunks(AsyncGenerator[bytes, None]):
    """Iterates over an async stream and keeps each chunk.

    This is a class because the event loop would finalise a native generator in a race with the generators around it.
    """

    def __init__(self, source: AsyncIterator[bytes], chunks: list[bytes]) -> None:
        self._source = source
        self._chunks = chunks

    async def asend(self, value: None) -> bytes:
        chunk = await anext(self._source)
        self._chunks.append(chunk)
        return chunk

    async def athrow(self, error: Any, *details: Any) -> bytes:
        if isinstance(self._source, AsyncGenerator):
            await self._source.aclose()
        raise error
