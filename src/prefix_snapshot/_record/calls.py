"""Calls in flight, and the recordings that wait for their end. Nothing here takes a lock, so a fork can hold none."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter, time
from urllib.parse import urlsplit

from prefix_snapshot._capture.in_flight import to_body
from prefix_snapshot._core.appending import append, prepare
from prefix_snapshot._core.exchange import Exchange, Json, public_url
from prefix_snapshot._logs.writer import NO_RESPONSE, format_timed_line
from prefix_snapshot._providers.routes import is_llm_route

recordings: dict[Path, "Recording"] = {}


class Recording:
    def __init__(self, path: Path) -> None:
        self.users = 0
        self.waiting: dict[RecordedCall, bool] = {}
        self._path = path
        self._warned: set[str] = set()
        with self.failing_softly():
            prepare(path)

    def write(self, call: "RecordedCall") -> None:
        # A child of a fork inherits its parent's calls.
        if self.waiting.pop(call, False) and call.process == os.getpid():
            with self.failing_softly():
                if line := format_timed_line(call.exchange, call.status):
                    append(self._path, line.encode())

    def close(self) -> None:
        for call in self.waiting.copy():
            self.write(call)

    @contextmanager
    def failing_softly(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Another error's message may quote a prompt or a key.
            why = (isinstance(error, OSError) and error.strerror) or type(error).__name__
            if why not in self._warned:
                self._warned.add(why)
                logging.getLogger("prefix_snapshot").warning("LLM calls are missing from %s: %s", self._path, why)


class RecordedCall:
    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.status: int | None = None
        self.process = os.getpid()
        self._started = perf_counter()
        self._recordings = [*recordings.copy().values()]
        for recording in self._recordings:
            recording.waiting[self] = True

    def answered(self, status: int, response: Callable[[], list[Json]]) -> None:
        self.exchange.duration, self.status = perf_counter() - self._started, status
        # A refusal may quote the key that it refuses.
        if 200 <= status < 300:
            self.exchange.response = response

    def failed(self) -> None:
        self.status = NO_RESPONSE
        self.end()

    def end(self) -> None:
        for recording in self._recordings:
            recording.write(self)


def begin(method: str, url: str, body: object, betas: object) -> RecordedCall | None:
    if not (recordings and method == "POST" and is_llm_route(urlsplit(url).path)):
        return None
    return RecordedCall(Exchange(public_url(url), to_body(body), betas if isinstance(betas, str) else "", time=time()))


@contextmanager
def failing_softly() -> Iterator[None]:
    """A fault in a seam must neither reach the application nor vanish."""
    try:
        yield
    except Exception as error:
        for recording in recordings.copy().values():
            with recording.failing_softly():
                raise error
