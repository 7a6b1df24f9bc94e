"""Cuts log files into chunks whose span of time is known, so that no chunk is opened before its turn."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from math import inf

from prefix_snapshot._logs.files import LogFile
from prefix_snapshot._logs.reading import LogEntry, is_plain_lines, read_file
from prefix_snapshot._logs.skipped import SkippedInput
from prefix_snapshot._logs.span_merging import merge_spans

USUAL_LAG = 600.0
"""Seconds by which a log is out of order. Most logs write a call when it ends, and SDKs wait for ten minutes."""
CHUNK_BYTES = 8 << 20

OnProgress = Callable[[int], None]
"""Takes the number of bytes that were just read."""


@dataclass(slots=True)
class FileChunk:
    """The lines of a file that begin between the offsets `start` and `stop`."""

    file: LogFile
    file_index: int
    """The file's place among all files. It breaks the tie between requests with the same time."""
    start: int = 0
    stop: int | None = None
    lines_before: int = 0
    requests_before: int = 0
    earliest: float = 0
    latest: float = inf
    lag: float = USUAL_LAG
    """The most seconds by which a request can have started before a request on an earlier line."""

    # Only a survey fills in these fields.
    lines: int = 0
    requests_per_minute: Counter[int] = field(default_factory=Counter)
    needs_earlier_lines: bool = False
    """Whether a request's time, or whether it is a duplicate, was taken from an earlier line."""
    has_usage_calls: bool = False

    @property
    def is_surveyed(self) -> bool:
        return self.latest != inf

    def read(self, skipped: SkippedInput, on_progress: OnProgress) -> Iterator[tuple[float, LogEntry]]:
        """Yield each request in the file's order, with the time by which to sort it."""
        sort_time = 0.0
        entries = read_file(self.file, skipped, on_progress, self.start, self.stop, self.lines_before + 1)
        for entry in merge_spans(entries, skipped):
            exchange = entry.exchange
            if exchange.span or exchange.model is not None:
                self.needs_earlier_lines = True
                self.has_usage_calls |= exchange.model is not None
            if exchange.time is None:
                self.needs_earlier_lines = True
            elif entry.offset is None and exchange.duration is None:
                # A cassette's order is exact, and its Date headers are not.
                sort_time = max(sort_time, exchange.time)
            else:
                sort_time = exchange.time
            yield sort_time, entry


def presume_chunks(files: list[LogFile]) -> list[FileChunk]:
    """Return one chunk for each file, presumed to be in time order but for the usual lag."""
    chunks = [FileChunk(file, index) for index, file in enumerate(files)]
    for chunk in chunks if len(chunks) > 1 else ():
        for first_time, _ in chunk.read(SkippedInput(), lambda size: None):
            chunk.earliest = max(first_time - USUAL_LAG, 0)
            break
    return chunks


def survey_files(files: list[LogFile], survey_all: Callable[[list[FileChunk]], Iterable[FileChunk]]) -> list[FileChunk]:
    """Return chunks whose times are measured. `survey_all` maps `survey_chunk` over chunks, in any process."""
    surveyed: list[FileChunk] = []
    unsurveyed = [chunk for index, file in enumerate(files) for chunk in _cut_file(file, index)]
    for _, group in groupby(survey_all(unsurveyed), lambda chunk: chunk.file_index):
        chunks = [*group]
        if len(chunks) > 1 and any(chunk.needs_earlier_lines for chunk in chunks):
            chunks = [*survey_all([replace(chunks[0], stop=chunks[-1].stop)])]
        lines = requests = 0
        for chunk in chunks:
            chunk.lines_before, chunk.requests_before = lines, requests
            lines, requests = lines + chunk.lines, requests + chunk.requests_per_minute.total()
        surveyed += chunks
    return surveyed


def survey_chunk(unsurveyed: FileChunk, on_progress: OnProgress) -> FileChunk:
    """Read a chunk once, and return a copy with its lines and times counted."""
    chunk = FileChunk(unsurveyed.file, unsurveyed.file_index, unsurveyed.start, unsurveyed.stop)
    chunk.earliest, chunk.latest, chunk.lag = inf, 0, 0

    def count_line(size: int) -> None:
        chunk.lines += 1
        on_progress(size)

    for time, _ in chunk.read(SkippedInput(), count_line):
        chunk.earliest, chunk.latest = min(chunk.earliest, time), max(chunk.latest, time)
        chunk.lag = max(chunk.lag, chunk.latest - time)
        chunk.requests_per_minute[int(time // 60)] += 1
    chunk.earliest = min(chunk.earliest, chunk.latest)
    # The margin keeps a time minus the lag from being rounded up.
    chunk.lag += 1e-3
    return chunk


def _cut_file(file: LogFile, file_index: int) -> list[FileChunk]:
    if not is_plain_lines(file):
        return [FileChunk(file, file_index)]
    starts = range(0, file.size, CHUNK_BYTES)
    return [FileChunk(file, file_index, start, min(start + CHUNK_BYTES, file.size)) for start in starts]
