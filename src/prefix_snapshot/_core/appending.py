"""Appends lines to a file that other threads and processes append to as well.

The system keeps single writes to a file in append mode apart. The file is opened for each, so it may be rotated.
"""

import errno
import os
from io import FileIO
from pathlib import Path

_DESCRIPTORS = {Path("/dev/stdout"): 1, Path("/dev/stderr"): 2}


def prepare(path: Path) -> None:
    if path in _DESCRIPTORS:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with _open_privately(path) as file:
        # An editor may have saved it without its last newline.
        if path.is_file() and (size := file.tell()):
            file.seek(size - 1)
            if file.read(1) == b"}" and path.stat().st_size == size:
                file.write(b"\n")


def _open_privately(path: Path) -> FileIO:
    """A new trace is for its owner alone, since it holds what customers wrote."""
    return FileIO(path, "a+", opener=lambda name, flags: os.open(name, flags, 0o600))


def append(path: Path, line: bytes) -> None:
    if path in _DESCRIPTORS:
        # A container's output may be a socket, or belong to another account. Neither can be opened by name.
        with open(_DESCRIPTORS[path], "wb", closefd=False) as stream:
            stream.write(line)
        return
    with _open_privately(path) as file:
        while True:
            if file.write(line) < len(line):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if not path.is_file() or (start := file.tell() - len(line)) <= 0:
                return
            # After a crash or a full disk, the line has ended another's fragment, and has to be written again.
            file.seek(start - 1)
            if file.read(1) in (b"\n", b""):
                return
