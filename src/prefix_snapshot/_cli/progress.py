"""A line on the terminal that says how much of the input is read."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import monotonic

from prefix_snapshot._logs import LogFile

_INTERVAL = 0.2
_ERASE_LINE = "\r\x1b[K"


@contextmanager
def show_progress(files: Iterable[LogFile], activity: str) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number of bytes that were just read."""
    line = _ProgressLine(files, activity)
    try:
        yield line.advance
    finally:
        line.erase()


class _ProgressLine:
    def __init__(self, files: Iterable[LogFile], activity: str) -> None:
        self._activity = activity
        self._total = sum(file.size for file in files)
        self._done = 0
        self._is_shown = False
        self._due = monotonic() + _INTERVAL if sys.stderr.isatty() else float("inf")

    def advance(self, size: int) -> None:
        self._done += size
        if monotonic() < self._due:
            return
        self._due, self._is_shown = monotonic() + _INTERVAL, True
        # The size of a pipe, or of what a file unpacks to, is not known beforehand.
        total = f" of {self._total / 1e6:,.0f}" if self._done <= self._total else ""
        print(f"{_ERASE_LINE}{self._activity}: {self._done / 1e6:,.0f}{total} MB", end="", file=sys.stderr, flush=True)

    def erase(self) -> None:
        if self._is_shown:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
