"""The one stream of logged requests that `analyze` and `audit` read: in order of start, and each call once."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple, TypeVar

from prefix_snapshot._logs.chunks import FileChunk, OnProgress, presume_chunks, survey_chunk, survey_files
from prefix_snapshot._logs.files import LogFile
from prefix_snapshot._logs.ordering import LogPosition, OutOfOrder, PlacedEntry, merge_chunks
from prefix_snapshot._logs.reading import LogEntry, count_without_prompt
from prefix_snapshot._logs.repeats import RepeatFilter
from prefix_snapshot._logs.skipped import LOGGED_TWICE, SkippedInput

T = TypeVar("T")
_BATCH_REQUESTS = 64
_BATCH_BYTES = 1 << 20

ShowProgress = Callable[[str], AbstractContextManager[OnProgress]]
"""Takes the name of one pass over the files, and shows how far that pass is."""


class TimeSpan(NamedTuple):
    """The part of a log that a stream yields. Requests before `start` only warm up the cache, and are not counted."""

    warm_from: float = -inf
    start: float = -inf
    end: float = inf


WHOLE_LOG = TimeSpan()


class Problem(NamedTuple):
    """Something that could not be read. Problems sort by their place."""

    file_index: int
    offset: int
    message: str


@dataclass(slots=True)
class LeftOut:
    """What a stream skipped or could not read. Those of several spans of one log add up."""

    skipped: Counter[str] = field(default_factory=Counter)
    problems: list[Problem] = field(default_factory=list)

    def add(self, skipped: SkippedInput, file_index: int, offset: int) -> None:
        self.skipped += skipped.skipped
        self.problems += [Problem(file_index, offset, message) for message in skipped.unreadable]

    def merge(self, later: "LeftOut") -> None:
        self.skipped += later.skipped
        self.problems += later.problems

    def list_problems(self, files: list[LogFile]) -> list[str]:
        """Return the messages of the first few problems in each file."""
        limited = SkippedInput()
        for problem in sorted(self.problems, key=lambda problem: problem[:2]):
            limited.refuse(files[problem.file_index].path, problem.message)
        return limited.unreadable


class LogStream:
    """Call `read_batches` once, and then read `left_out`. `repeat_window` is that of the `RepeatFilter`."""

    def __init__(
        self, chunks: list[FileChunk], on_progress: OnProgress, repeat_window: float, span: TimeSpan = WHOLE_LOG
    ) -> None:
        self.left_out = LeftOut()
        self._chunks, self._on_progress, self._span = chunks, on_progress, span
        self._files = {chunk.file_index: chunk.file for chunk in chunks}
        self._repeats = RepeatFilter(repeat_window, has_several_files=len(self._files) > 1)

    def read_batches(self) -> Iterator[list[PlacedEntry]]:
        """Yield a few requests at a time. Each step of the pipeline is a quarter faster when it runs in a row."""
        batch: list[PlacedEntry] = []
        size = 0
        for placed in self._read_entries():
            batch.append(placed)
            size += len(placed[1].exchange.body)
            if len(batch) == _BATCH_REQUESTS or size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _read_entries(self) -> Iterator[PlacedEntry]:
        warm_from, start, end = self._span
        chunks = [(chunk, SkippedInput()) for chunk in self._chunks]
        for placed in merge_chunks(chunks, self._on_progress):
            (time, file_index, _), entry = placed
            if time >= end:
                break
            if time < warm_from:
                continue
            if not self._repeats.is_repeat(time, file_index, entry.exchange):
                yield placed
            elif time >= start:
                self.left_out.skipped[LOGGED_TWICE] += 1
        for chunk, skipped in chunks:
            # Several spans read one chunk. The span in which the chunk ends counts what the chunk left out.
            if start <= chunk.latest < end or not chunk.is_surveyed:
                self.left_out.add(skipped, chunk.file_index, chunk.start)

    def skip(self, position: LogPosition, reason: str) -> None:
        if position.time >= self._span.start:
            self.left_out.skipped[reason] += 1

    def skip_without_prompt(self, position: LogPosition, entry: LogEntry) -> None:
        """Count an entry in which the consumer found no prompt."""
        if position.time >= self._span.start:
            count_without_prompt(entry, self._files[position.file_index], skipped := SkippedInput())
            self.left_out.add(skipped, position.file_index, entry.offset or 0)


@contextmanager
def collect_garbage_rarely() -> Iterator[None]:
    """The pipeline makes many small tuples and lists, and hardly any reference cycles."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def consume_in_order(
    files: list[LogFile],
    consume: Callable[[list[FileChunk], OnProgress], T],
    activity: str,
    show_progress: ShowProgress,
) -> T:
    """Read files that are nearly in order once. Survey any others, and call `consume` a second time."""
    with suppress(OutOfOrder), show_progress(activity) as on_progress:
        return consume(presume_chunks(files), on_progress)
    with show_progress("sorting") as on_progress:
        chunks = survey_files(files, lambda unsurveyed: [survey_chunk(chunk, on_progress) for chunk in unsurveyed])
    with show_progress(activity) as on_progress:
        return consume(chunks, on_progress)
