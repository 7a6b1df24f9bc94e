"""Finds the lines of the user's project that made a call. Goes by names alone, since a seam may not touch the disk."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import FrameType

from prefix_snapshot._capture.diverting import is_diversion

_INSTALLED = (Path(__file__).parents[1], Path(sysconfig.get_path("stdlib")), Path(sys.prefix))


class Application:
    def __init__(self, root: Path) -> None:
        self._roots = {root.absolute(), root.resolve()}
        self.relative = cache(self._relative)

    def frames(self) -> Iterator[tuple[str, int]]:
        """File and line of each of the project's frames on the stack, innermost first."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            if self.relative(frame.f_code.co_filename) and not is_diversion(frame.f_code):
                yield frame.f_code.co_filename, frame.f_lineno
            frame = frame.f_back

    def innermost_frame(self) -> tuple[str, int] | None:
        return next(self.frames(), None)

    def _relative(self, filename: str) -> str | None:
        """The path from the root, for a file of the project's own."""
        path = Path(os.path.normpath(filename))
        for root in self._roots.intersection(path.parents):
            if not any(map(_is_installed, path.parents[: path.parents.index(root)])):
                return path.relative_to(root).as_posix()
        return None


def _is_installed(folder: Path) -> bool:
    return folder in _INSTALLED or folder.name in ("site-packages", "dist-packages")
