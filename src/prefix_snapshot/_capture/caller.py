"""Finds the line of the user's project that made a call."""

import sys
import sysconfig
from pathlib import Path
from types import FrameType

_PACKAGE = Path(__file__).resolve().parents[1]
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()


class Application:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._owned: dict[str, bool] = {}

    def innermost_frame(self) -> tuple[str, int] | None:
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            filename = frame.f_code.co_filename
            owned = self._owned.get(filename)
            if owned is None:
                owned = self._owned[filename] = self._owns(filename)
            if owned:
                return filename, frame.f_lineno
            frame = frame.f_back
        return None

    def _owns(self, filename: str) -> bool:
        if filename.startswith("<"):
            return False
        folders = Path(filename).resolve().parents
        return self._root in folders and not any(map(_is_installed, folders[: folders.index(self._root)]))


def _is_installed(folder: Path) -> bool:
    return (
        folder in (_PACKAGE, _STANDARD_LIBRARY)
        or folder.name in ("site-packages", "dist-packages")
        or (folder / "pyvenv.cfg").exists()
    )
