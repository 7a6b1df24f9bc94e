"""The copy that the proxy keeps of an LLM call."""

import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from time import perf_counter, time

import cramjam

from prefix_snapshot._capture.event_stream import parse_response_body
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs.headers import has_affinity_header
from prefix_snapshot._logs.writer import NO_RESPONSE
from prefix_snapshot._offline.wire import HttpCall

_REMEMBERED_FAILURES = 64
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_DECOMPRESSORS: dict[str, Callable[[bytes], object]] = {
    # Unlike `zlib.decompress`, this gives the start of a stream that was cut off.
    **dict.fromkeys(("gzip", "deflate"), lambda content: zlib.decompressobj(_GZIP_OR_ZLIB).decompress(content)),
    "br": cramjam.brotli.decompress,
    "zstd": cramjam.zstd.decompress,
}


@dataclass(slots=True)
class ProxiedCall:
    """One attempt. The exchange of a retry is the very object that the first attempt had."""

    number: int
    """Counts the calls as they arrive. A retry has the number of its first attempt."""
    exchange: Exchange
    is_retry: bool
    started: float
    """By `perf_counter`."""
    status: int = NO_RESPONSE
    duration: float | None = None

    @property
    def is_answered(self) -> bool:
        return 200 <= self.status < 300

    def begin_response(self, status: int, headers: Mapping[str, str]) -> list[bytes]:
        """Return the list that takes the chunks of the response."""
        self.status, self.duration = status, perf_counter() - self.started
        chunks: list[bytes] = []
        # A refusal may quote the key that it refuses.
        if self.is_answered:
            self.exchange.response = partial(_parse_response, chunks, headers.get("content-encoding", ""))
        return chunks

    def to_timed_exchange(self) -> Exchange:
        return replace(self.exchange, time=self.exchange.sent_at, duration=self.duration)


class CallTracker:
    """Numbers the calls. A client that sends a failed call again has made one call, as under capture."""

    def __init__(self) -> None:
        self._numbers = count()
        self._failed: dict[tuple[str, int], ProxiedCall] = {}

    def begin(self, token: str, call: HttpCall, body: bytes) -> ProxiedCall:
        body = _decompress(body, call.headers.get("content-encoding", ""))
        if self._failed and (earlier := self._failed.pop((token, hash(body)), None)):
            earlier.exchange.sent_at = time()
            return ProxiedCall(earlier.number, earlier.exchange, True, perf_counter())
        exchange = Exchange(call.url, body, call.headers.get("anthropic-beta", ""), sent_at=time())
        exchange.has_affinity_header = has_affinity_header(call.headers)
        return ProxiedCall(next(self._numbers), exchange, False, perf_counter())

    def end(self, token: str, call: ProxiedCall) -> None:
        if not call.is_answered:
            self._failed[token, hash(call.exchange.body)] = call
            if len(self._failed) > _REMEMBERED_FAILURES:
                del self._failed[next(iter(self._failed))]


def _parse_response(chunks: list[bytes], encoding: str) -> list[Json]:
    return parse_response_body(_decompress(b"".join(chunks), encoding))


def _decompress(content: bytes, encoding: str) -> bytes:
    """Content that cannot be decompressed stays as it is, and is then reported as unreadable."""
    if decompress := _DECOMPRESSORS.get(encoding.strip().lower()):
        with suppress(zlib.error, cramjam.DecompressionError):
            return bytes(decompress(content))  # type: ignore[call-overload,no-any-return]
    return content
