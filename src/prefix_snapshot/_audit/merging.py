"""Reads many pieces as one stream in time order, and holds only the requests that an unread one could precede."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush, heapreplace
from itertools import islice
from math import inf
from typing import NamedTuple

from prefix_snapshot._audit.pieces import FileChunk, OnProgress
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._logs import LogEntry, SkippedInput

_BATCH = 64


class LogPosition(NamedTuple):
    """Sorts as the requests are audited."""

    time: float
    rank: int
    """Of the file."""
    request: int
    """Counts from 1 within the file."""


class OutOfOrder(Exception):
    """A file is not in the order that was presumed."""


@dataclass(slots=True, eq=False)
class Source:
    piece: FileChunk
    tally: SkippedInput = field(default_factory=SkippedInput)
    read: int = 0


def in_time_order(
    sources: list[Source], on_progress: OnProgress, start: float, end: float, *, may_restart: bool
) -> Iterator[tuple[LogPosition, LogEntry, Source]]:
    """The requests from `start` up to `end`. A piece that ends before `end` is read whole.

    A request that comes after its turn raises `OutOfOrder` if the caller `may_restart`, and is skipped if not.
    """
    streams = [source.piece.entries(source.tally, on_progress) for source in sources]
    floors = [(_floor(source, source.piece.earliest), index) for index, source in enumerate(sources)]
    heapify(floors)
    waiting: list[tuple[LogPosition, LogEntry, Source]] = []
    reached = LogPosition(-inf, 0, 0)
    while floors and floors[0][0].time < end:
        floor, index = floors[0]
        while waiting and waiting[0][0] < floor:
            reached = waiting[0][0]
            yield heappop(waiting)
        source, earliest, read_before = sources[index], floor.time, sources[index].read
        piece = source.piece
        for time, entry in islice(streams[index], _BATCH):
            source.read += 1
            place = LogPosition(time, piece.rank, piece.requests_before + source.read)
            earliest = max(earliest, time - piece.lag, 0)
            if place < reached:
                if may_restart:
                    raise OutOfOrder
                source.tally.skipped["far out of time order"] += 1
            elif start <= time < end:
                heappush(waiting, (place, entry, source))
        if source.read - read_before == _BATCH:
            heapreplace(floors, (_floor(source, earliest), index))
        else:
            heappop(floors)
            _require_whole(source)
    while waiting:
        yield heappop(waiting)


def _floor(source: Source, time: float) -> LogPosition:
    """No unread request of the source comes before it."""
    return LogPosition(time, source.piece.rank, source.piece.requests_before + source.read + 1)


def _require_whole(source: Source) -> None:
    if source.read < sum(source.piece.minutes.values()):
        raise InputError(f"{source.piece.file.path} shrank while it was read, or not every worker can read it")
