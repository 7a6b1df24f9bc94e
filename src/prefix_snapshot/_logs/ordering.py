"""Sorts the requests of log files by the time at which they started, and holds few of them in memory to do so."""

from collections.abc import Iterator
from heapq import heappop, heappush, merge
from operator import itemgetter
from typing import NamedTuple, TypeGuard

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._logs.chunks import FileChunk, OnProgress
from prefix_snapshot._logs.reading import LogEntry
from prefix_snapshot._logs.skipped import SkippedInput

_HELD_BYTES_WHILE_IN_ORDER = 4 << 20
"""Lines that wait longer fall out of the processor's cache, so a file that is in order so far holds no more."""


class LogPosition(NamedTuple):
    """Where a request is in the sorted stream."""

    time: float
    file_index: int
    request: int
    """Counts from 1 within the file."""


PlacedEntry = tuple[LogPosition, LogEntry]


class OutOfOrder(InputError):
    """A request started before one that was already handed on. Its file has to be surveyed first."""


def merge_chunks(chunks: list[tuple[FileChunk, SkippedInput]], on_progress: OnProgress) -> Iterator[PlacedEntry]:
    """Yield the requests of all chunks in order. What a chunk leaves out is counted in its `SkippedInput`."""
    if len(chunks) == 1:
        return _sort_chunk(*chunks[0], on_progress)
    streams = [_open_late(chunk, skipped, on_progress) for chunk, skipped in chunks]
    return filter(_is_request, merge(*streams, key=itemgetter(0)))


def _open_late(
    chunk: FileChunk, skipped: SkippedInput, on_progress: OnProgress
) -> Iterator[tuple[LogPosition, LogEntry | None]]:
    """The merge starts by taking one item from every chunk. A placeholder keeps the file closed until its turn."""
    yield LogPosition(chunk.earliest, chunk.file_index, chunk.requests_before), None
    yield from _sort_chunk(chunk, skipped, on_progress)


def _is_request(item: tuple[LogPosition, LogEntry | None]) -> TypeGuard[PlacedEntry]:
    return item[1] is not None


def _sort_chunk(chunk: FileChunk, skipped: SkippedInput, on_progress: OnProgress) -> Iterator[PlacedEntry]:
    held: list[PlacedEntry] = []
    number, released, latest = chunk.requests_before, chunk.earliest, 0.0
    is_in_order = not chunk.is_surveyed
    for time, entry in chunk.read(skipped, on_progress):
        if time < released:
            raise OutOfOrder(f"{chunk.file.path} changed while it was read")
        if time < latest:
            is_in_order = False
        else:
            latest = time
        number += 1
        heappush(held, (LogPosition(time, chunk.file_index, number), entry))
        settled_time = max(latest - chunk.lag, 0)
        settled_offset = (entry.offset or 0) - _HELD_BYTES_WHILE_IN_ORDER if is_in_order else -1
        while held and (held[0][0].time <= settled_time or (held[0][1].offset or 0) < settled_offset):
            released = held[0][0].time
            yield heappop(held)
    if number - chunk.requests_before < chunk.requests_per_minute.total():
        raise InputError(f"{chunk.file.path} shrank while it was read, or not every worker can read it")
    while held:
        yield heappop(held)
