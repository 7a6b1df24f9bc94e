"""Recorded requests in files: our own traces, and VCR cassettes."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._traces.cassette import read_cassette
from prefix_snapshot._traces.lines import read_lines

_CASSETTE_START = re.compile(rb'(?:\xef\xbb\xbf)?[\s{-]*(?:"?version"?: *1,?\s*)?"?interactions"?:')
_BUFFER = 1 << 20


def read_exchanges(path: str, on_progress: Callable[[int], None] = lambda size: None) -> Iterator[Exchange]:
    """`on_progress` gets the size of each piece that was read."""
    try:
        with Path(path).open("rb", buffering=_BUFFER) as file:
            is_cassette = path.lower().endswith((".yaml", ".yml")) or _CASSETTE_START.match(file.peek()[:200])  # type: ignore[attr-defined]
            yield from (read_cassette if is_cassette else read_lines)(file, path, on_progress)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
