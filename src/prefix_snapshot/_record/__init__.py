"""Records a running process's LLM calls as a trace."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prefix_snapshot._capture.imports import Undo, when_imported
from prefix_snapshot._record.calls import Recording, recordings
from prefix_snapshot._record.seams import SEAMS

_lock = threading.Lock()
_undos: list[Undo] = []


@contextmanager
def record(path: str | os.PathLike[str]) -> Iterator[None]:
    """Append each LLM call that any thread of this process sends to the trace at `path`, as soon as it ends.

    If the file cannot be written, the calls go on, and the logger `prefix_snapshot` warns once.
    """
    file = Path(os.path.realpath(path))
    with _lock:
        if not recordings:
            _undos.extend(when_imported(module_name, patch) for module_name, patch in SEAMS.items())
        # Blocks that name one file share it, or each would write every call.
        recording = recordings[file] = recordings.get(file) or Recording(file)
        recording.users += 1
    try:
        yield
    finally:
        with _lock:
            recording.users -= 1
            if not recording.users:
                del recordings[file]
                recording.close()
            while _undos and not recordings:
                _undos.pop()()
