"""Keeps the finished calls of a command on disk, so that the proxy's memory stays flat, and writes the trace."""

import pickle
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

from prefix_snapshot._core.appending import append
from prefix_snapshot._logs.writer import format_timed_line
from prefix_snapshot._proxy.calls import ProxiedCall


class CallSpool:
    """A listener of the proxy. `file` should have no name, so that it cannot outlast this process."""

    def __init__(self, file: IO[bytes], trace: Path | None) -> None:
        self.unrecorded: dict[str, None] = {}
        self.upstream_failures: dict[str, None] = {}
        self.write_failures: dict[str, None] = {}
        """The keys of these three are messages, in order."""
        self._file = file
        self._trace = trace
        self._lock = threading.Lock()
        self._offsets: dict[int, int] = {}
        """By a call's number: where its last attempt starts."""
        # Hiding credentials takes milliseconds, for which the next call must not wait.
        self._trace_writer = ThreadPoolExecutor(1)

    def begin(self, call: ProxiedCall) -> None:
        """A call is kept when it ends."""

    def end(self, call: ProxiedCall) -> None:
        try:
            with self._lock:
                offset = self._file.seek(0, 2)
                pickle.dump(call, self._file)
                self._file.flush()
        except OSError as error:
            self.write_failures[f"cannot keep the calls in a temporary file: {error.strerror}"] = None
            return
        self._offsets[call.number] = offset
        if self._trace:
            self._trace_writer.submit(self._write_line, self._trace, offset)

    def report_unrecorded(self, message: str) -> None:
        self.unrecorded[message] = None

    def report_upstream_failure(self, message: str) -> None:
        self.upstream_failures[message] = None

    def finish_trace(self) -> None:
        self._trace_writer.shutdown()

    def read_calls(self) -> Iterator[ProxiedCall]:
        """Yield the calls in the order in which they began."""
        return (self._load(offset) for _, offset in sorted(self._offsets.items()))

    def _load(self, offset: int) -> ProxiedCall:
        with self._lock:
            self._file.seek(offset)
            call: ProxiedCall = pickle.load(self._file)
        return call

    def _write_line(self, trace: Path, offset: int) -> None:
        try:
            call = self._load(offset)
            if line := format_timed_line(call.to_timed_exchange(), call.status):
                append(trace, line.encode())
        except (OSError, RecursionError) as error:
            reason = error.strerror if isinstance(error, OSError) else "a body is nested too deeply"
            self.write_failures[f"calls are missing from {trace}: {reason}"] = None
