"""Finds the lines of the user's project that made a call.

Files are judged by their paths alone, because a patch must not touch the disk during a test.
"""

import os
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import FrameType

from prefix_snapshot._capture.code_patching import is_trampoline

_INSTALLATION_FOLDERS = (Path(__file__).parents[1], Path(sysconfig.get_path("stdlib")), Path(sys.prefix))


class Application:
    """The user's own code: the files under the project root, except for installed packages."""

    def __init__(self, root: Path) -> None:
        self._roots = {root.absolute(), root.resolve()}
        self.relative = cache(self._find_relative_path)

    def frames(self) -> Iterator[tuple[str, int]]:
        """Yield the file and line of each of the project's frames on the stack, innermost first."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            if self.relative(frame.f_code.co_filename) and not is_trampoline(frame.f_code):
                yield frame.f_code.co_filename, frame.f_lineno
            frame = frame.f_back

    def find_importing_file(self) -> str | None:
        """Return the relative path of the project's module whose top-level code is running, if there is one."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            is_import = frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__"
            if is_import and (file := self.relative(frame.f_code.co_filename)):
                return file
            frame = frame.f_back
        return None

    def innermost_frame(self) -> tuple[str, int] | None:
        return next(self.frames(), None)

    def _find_relative_path(self, filename: str) -> str | None:
        """Return the file's path relative to the project root, or None if the file is not the project's own."""
        path = Path(os.path.normpath(filename))
        for root in self._roots.intersection(path.parents):
            if not any(map(_is_installed, path.parents[: path.parents.index(root)])):
                return path.relative_to(root).as_posix()
        return None


def _is_installed(folder: Path) -> bool:
    return folder in _INSTALLATION_FOLDERS or folder.name in ("site-packages", "dist-packages")
