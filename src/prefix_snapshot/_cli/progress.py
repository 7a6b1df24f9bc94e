"""A line on the terminal that says how much of the input is read."""

import sys
from pathlib import Path
from time import monotonic

_INTERVAL = 0.2
_ERASE_LINE = "\r\x1b[K"


class Progress:
    def __init__(self, paths: list[str]) -> None:
        self._paths = paths
        self._done = 0
        self._total: int | None = None
        self._due = monotonic() + _INTERVAL if sys.stderr.isatty() else float("inf")

    def advance(self, size: int) -> None:
        self._done += size
        if monotonic() < self._due:
            return
        if self._total is None:
            self._total = sum(file.stat().st_size for file in map(Path, self._paths) if file.is_file())
        self._due = monotonic() + _INTERVAL
        line = f"analyzing: {self._done / 1e6:,.0f} of {max(self._total, self._done) / 1e6:,.0f} MB"
        print(_ERASE_LINE + line, end="", file=sys.stderr, flush=True)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        if self._total is not None:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
