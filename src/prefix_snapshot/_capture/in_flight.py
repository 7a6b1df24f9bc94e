"""Knows which request is being sent, since one client may hand it to another, or to itself after a redirect."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from prefix_snapshot._capture.intercepted_call import record_sent
from prefix_snapshot._capture.recorder import recorders
from prefix_snapshot._core.exchange import Exchange

exchange_in_flight: ContextVar[Exchange | None] = ContextVar("prefix_snapshot_in_flight", default=None)


@contextmanager
def mark_in_flight(exchange: Exchange | None) -> Iterator[None]:
    outer = exchange_in_flight.get()
    exchange_in_flight.set(exchange or outer)
    try:
        yield
    finally:
        exchange_in_flight.set(outer)


def record_request(method: object, url: object, read_body: Callable[[], object], betas: object) -> Exchange | None:
    """Record an LLM request and return its exchange. Return None for other traffic, and for a request in flight."""
    if not recorders or str(method).upper() != "POST":
        return None
    recorder = recorders[-1]
    if (llm_url := recorder.parse_llm_url(str(url))) is None:
        return None
    body, outer = to_body(read_body()), exchange_in_flight.get()
    if outer and (outer.url == llm_url or outer.body == body):
        return None
    exchange = recorder.stamp(Exchange(llm_url, body, betas if isinstance(betas, str) else ""))
    record_sent(recorder, exchange)
    return exchange


def to_body(data: object) -> bytes:
    """Return the bytes that a client sends. They are empty for a file or a stream, which reading would use up."""
    if isinstance(data, str):
        return data.encode(errors="replace")
    return bytes(data) if isinstance(data, bytes | bytearray | memoryview) else b""
