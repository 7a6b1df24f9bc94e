"""Finds prompt text in the project's own files."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from prefix_snapshot._core.finding import Location
from prefix_snapshot._text import encoded

_SUFFIXES = {
    *(".py", ".md", ".mdx", ".txt", ".rst", ".prompt", ".prompty", ".yaml", ".yml", ".toml", ".json", ".xml"),
    *(".j2", ".jinja", ".jinja2", ".tmpl", ".tpl", ".template", ".mako", ".mustache", ".hbs", ".liquid", ".html"),
}
_SKIPPED_FOLDERS = {"__pycache__", "__snapshots__", "build", "cassettes", "dist", "node_modules", "site-packages"}
# What runs write: cassettes, JUnit files and our own reports. They repeat a prompt or the date, and are no source.
_GENERATED = re.compile(rb'interactions"?:|<testsuite|prefix-snapshot report|"format": \d+,\s+"summary"')
_LARGEST_FILE = 8 << 20
_LARGEST_TOTAL = 128 << 20


class Sources:
    def __init__(self, root: Path, skipped: Collection[Path]) -> None:
        self._root = root
        self._skipped = skipped
        self._places = cache(self._first_two_places)

    def hold(self, text: str) -> bool:
        return bool(text and self._places(text))

    def locate(self, needles: tuple[str, ...]) -> Location | None:
        """Only a text that occurs once is a fact about where the prompt comes from."""
        places = next(filter(None, map(self._places, needles)), [])
        return places[0] if len(places) == 1 else None

    def relative(self, path: Path) -> str | None:
        for candidate, root in ((path, self._root), (path.resolve(), self._root.resolve())):
            if candidate.is_relative_to(root) and "site-packages" not in candidate.relative_to(root).parts:
                return candidate.relative_to(root).as_posix()
        return None

    def _first_two_places(self, text: str) -> list[Location]:
        needle, places = encoded(text), []
        for path, content in self._files:
            at = content.find(needle)
            while at >= 0:
                places.append(Location(path, content.count(b"\n", 0, at) + 1, holds_text=True))
                if len(places) == 2:
                    return places
                at = content.find(needle, at + len(needle))
        return places

    @cached_property
    def _files(self) -> list[tuple[str, bytes]]:
        files, total = [], 0
        for path in self._candidates():
            with suppress(OSError):
                if path.is_file() and path.stat().st_size <= _LARGEST_FILE:
                    content = path.read_bytes()
                    if path.suffix == ".py" or not _GENERATED.search(content, 0, 200):
                        files.append((path.relative_to(self._root).as_posix(), content))
                        total += len(content)
            if total > _LARGEST_TOTAL:
                break
        return files

    def _candidates(self) -> Iterator[Path]:
        for folder, subfolders, names in os.walk(self._root):
            subfolders[:] = sorted(name for name in subfolders if self._is_source_folder(Path(folder, name)))
            paths = (Path(folder, name) for name in sorted(names))
            yield from (path for path in paths if path.suffix.lower() in _SUFFIXES and path not in self._skipped)

    def _is_source_folder(self, path: Path) -> bool:
        if path.name.startswith(".") or path.name in _SKIPPED_FOLDERS or path in self._skipped:
            return False
        return not any(os.path.lexists(path / sign) for sign in ("pyvenv.cfg", "conda-meta"))
