"""Appends lines to a file that other threads and processes append to as well.

The system keeps single writes to a file in append mode apart. The file is opened for each, so it may be rotated.
"""

import errno
import os
from pathlib import Path


def prepare(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as file:
        # An editor may have saved it without its last newline.
        if path.is_file() and (size := file.tell()):
            file.seek(size - 1)
            if file.read(1) == b"}" and path.stat().st_size == size:
                file.write(b"\n")


def append(path: Path, line: bytes) -> None:
    with path.open("a+b", buffering=0) as file:
        while True:
            if file.write(line) < len(line):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if not path.is_file() or (start := file.tell() - len(line)) <= 0:
                return
            # After a crash or a full disk, the line has ended another's fragment, and has to be written again.
            file.seek(start - 1)
            if file.read(1) in (b"\n", b""):
                return
