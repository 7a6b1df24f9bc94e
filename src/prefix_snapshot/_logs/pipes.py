"""Copies pipes to temporary files, because sorting a log can take several passes over it."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from prefix_snapshot._logs.files import STDIN, LogFile, describe_error
from prefix_snapshot._logs.reading import DOCUMENT_LIMIT
from prefix_snapshot._logs.skipped import SkippedInput


@contextmanager
def spool_pipes(files: list[LogFile], skipped: SkippedInput) -> Iterator[list[LogFile]]:
    """Yield the files, each pipe with a `spool`. A spool has no name, so no other process can open it."""
    with ExitStack() as stack:
        readable = []
        for file in files:
            try:
                readable.append(_spool(file, stack) if _is_pipe(file) else file)
            except OSError as error:
                skipped.refuse(file.path, f"{file.path}: {describe_error(error)}")
        yield readable


def _is_pipe(file: LogFile) -> bool:
    return file.path == STDIN or not (file.size or file.url or Path(file.path).is_file())


def _spool(pipe: LogFile, stack: ExitStack) -> LogFile:
    source = sys.stdin.buffer if pipe.path == STDIN else stack.enter_context(Path(pipe.path).open("rb"))  # noqa: SIM115
    spool = stack.enter_context(TemporaryFile())  # noqa: SIM115
    for line in iter(partial(source.readline, DOCUMENT_LIMIT + 1), b""):
        spool.write(line)
        # The reader will refuse this line, and the pipe may never end.
        if len(line) > DOCUMENT_LIMIT:
            break
    spool.flush()
    return pipe._replace(size=spool.tell(), spool=spool)
