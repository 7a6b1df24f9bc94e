"""Parts of files, with the times that each covers, so that none is read before it is due."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from math import inf
from pathlib import Path

from prefix_snapshot._logs import LogEntry, LogFile, SkippedInput, is_plain_lines, read_file
from prefix_snapshot._logs.files import STDIN

USUAL_LAG = 600.0
"""Most logs write a call when it ends, and SDKs give up on one after ten minutes."""
PIECE_BYTES = 8 << 20

OnProgress = Callable[[int], None]


@dataclass(slots=True)
class FileChunk:
    file: LogFile
    rank: int
    """Of its file. It decides between requests of one time."""
    start: int = 0
    stop: int | None = None
    lines_before: int = 0
    requests_before: int = 0
    earliest: float = -inf
    latest: float = inf
    lag: float = USUAL_LAG
    """How far a request's time can lie behind that of one before it."""

    # Only a survey finds these.
    lines: int = 0
    minutes: Counter[int] = field(default_factory=Counter)
    """The requests in each."""
    lacks_times: bool = False

    def entries(self, tally: SkippedInput, on_progress: OnProgress) -> Iterator[tuple[float, LogEntry]]:
        """A request without a time is placed with the one before it."""
        time, first_line = 0.0, self.lines_before + 1
        for entry in read_file(self.file, tally, on_progress, start=self.start, stop=self.stop, first_line=first_line):
            time = time if entry.exchange.time is None else entry.exchange.time
            yield time, entry


def is_pipe(file: LogFile) -> bool:
    """Whether the file can be read only once."""
    return file.path == STDIN or not (file.size or file.url or Path(file.path).is_file())


def presumed(files: list[LogFile]) -> list[FileChunk]:
    """Each file whole, taken to be in order but for the usual lag."""
    pieces = [FileChunk(file, rank) for rank, file in enumerate(files)]
    for piece in pieces if len(pieces) > 1 else ():
        if not is_pipe(piece.file):
            for time, _ in piece.entries(SkippedInput(), lambda size: None):
                piece.earliest = max(time - USUAL_LAG, 0)
                break
    return pieces


def surveyed(files: list[LogFile], survey_all: Callable[[list[FileChunk]], Iterable[FileChunk]]) -> list[FileChunk]:
    """The files in pieces whose times are known. `survey_all` maps `survey` over them, in any process."""
    pieces: list[FileChunk] = []
    parts = [part for rank, file in enumerate(files) for part in _cut(FileChunk(file, rank))]
    for _, group in groupby(survey_all(parts), lambda piece: piece.rank):
        of_file = [*group]
        # The place of a request without a time depends on what came before it.
        if len(of_file) > 1 and any(piece.lacks_times for piece in of_file):
            of_file = [*survey_all([replace(of_file[0], stop=of_file[-1].stop)])]
        lines = requests = 0
        for piece in of_file:
            piece.lines_before, piece.requests_before = lines, requests
            lines, requests = lines + piece.lines, requests + sum(piece.minutes.values())
        pieces += of_file
    return pieces


def survey(part: FileChunk, on_progress: OnProgress) -> FileChunk:
    piece = FileChunk(part.file, part.rank, part.start, part.stop, earliest=inf, latest=-inf, lag=0)

    def count_line(size: int) -> None:
        piece.lines += 1
        on_progress(size)

    for time, entry in piece.entries(SkippedInput(), count_line):
        piece.earliest, piece.latest = min(piece.earliest, time), max(piece.latest, time)
        piece.lag = max(piece.lag, piece.latest - time)
        piece.minutes[int(time // 60)] += 1
        piece.lacks_times |= entry.exchange.time is None
    if not piece.minutes:
        piece.earliest = piece.latest = 0
    # Subtracting the lag from a time must not round up.
    piece.lag += 1e-3
    return piece


def _cut(whole: FileChunk) -> list[FileChunk]:
    size = whole.file.size
    if not is_plain_lines(whole.file):
        return [whole]
    starts = range(0, size, PIECE_BYTES)
    return [FileChunk(whole.file, whole.rank, start, min(start + PIECE_BYTES, size)) for start in starts]
