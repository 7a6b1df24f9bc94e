"""Finds prompt text in the project's own files."""

import os
import re
import time
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from prefix_snapshot._core.finding import Location
from prefix_snapshot._text import to_utf8

_SUFFIXES = {
    *(".py", ".md", ".mdx", ".txt", ".rst", ".prompt", ".prompty", ".yaml", ".yml", ".toml", ".json", ".xml"),
    *(".j2", ".jinja", ".jinja2", ".tmpl", ".tpl", ".template", ".mako", ".mustache", ".hbs", ".liquid", ".html"),
}
_SKIPPED_FOLDERS = {
    *("__pycache__", "__snapshots__", "build", "dist", "htmlcov", "node_modules", "site-packages"),
    *("cassettes", "log", "logs"),
}
# What runs write: cassettes, JUnit files and our own reports. They repeat a prompt or the date, and are no source.
_GENERATED = re.compile(
    rb'interactions"?:|<testsuite|prefix-snapshot (?:report|audit)|"format": \d+,\s+"(?:summary|requests)"'
)
# Weaker signs of a log or a recording. Such a file may hold a fixed value, but is never named as a source.
_RECORD_NAME = re.compile(r"(?:\b|_)(?:log|traj|traces?|trajectories|transcripts?|recordings?|outputs?|runs|tmp)[./]")
_RECORD_CONTENT = re.compile(
    rb'^\W?(?:\d{4}-\d\d-\d\d[T ]\d\d:\d\d|(?:DEBUG|INFO)\b)|"(?:request|response|usage|choices)": ?[{\[]', re.MULTILINE
)
_TEST_OR_DOC = re.compile(r"(?:\A|/)(?:tests?/|docs?/|test_|conftest\.py|readme|changelog)|_test\.py", re.IGNORECASE)
_SNIFFED = 2000
_MOST_PLACES = 8
_SAMPLED_LINES, _TELLING_LINE = 8, 24
_LARGEST_FILE = 8 << 20
_LARGEST_TOTAL = 128 << 20


class _ProjectFile(NamedTuple):
    path: str
    content: bytes
    is_source: bool


class ProjectFiles:
    def __init__(self, root: Path, skipped: Collection[Path]) -> None:
        self._root = root
        self._skipped = skipped
        self._started = time.time()
        self._holds = cache(lambda needle: any(needle in file.content for file in self._files))
        self._places = cache(self._first_places)

    @property
    def files(self) -> list[tuple[str, bytes]]:
        """The path from the root and the content of each."""
        return [(file.path, file.content) for file in self._files]

    def contains(self, text: str) -> bool:
        return bool(text) and self._holds(to_utf8(text))

    def locate(self, needles: tuple[str, ...]) -> Location | None:
        """Only a text that occurs once, tests and docs aside, is a fact about where the prompt comes from."""
        quoted = None
        for places in filter(None, map(self._places, needles)):
            if own := [place for place in places if not _TEST_OR_DOC.search(place.file)]:
                # A test may quote the whole line of a template, or hold the text itself.
                return own[0] if len(own) == 1 and len(places) < _MOST_PLACES else quoted
            if len(places) == 1:
                quoted = quoted or places[0]
        return quoted

    def find_source_file(self, prompt: str) -> str | None:
        """The file that most of a prompt comes from, unless that is a test."""
        lines = [line for line in map(str.strip, prompt.split("\n")) if len(line) >= _TELLING_LINE]
        sample = lines[:: len(lines) // _SAMPLED_LINES + 1]
        files = Counter(place.file for line in sample if (place := self.locate((line[:_SNIFFED],))))
        most = (file for file, count in files.most_common(1) if 2 * count >= len(sample))
        return next((file for file in most if not _TEST_OR_DOC.search(file)), None)

    def relative(self, path: Path) -> str | None:
        for candidate, root in ((path, self._root), (path.resolve(), self._root.resolve())):
            if candidate.is_relative_to(root) and "site-packages" not in candidate.relative_to(root).parts:
                return candidate.relative_to(root).as_posix()
        return None

    def _first_places(self, text: str) -> list[Location]:
        needle, places = to_utf8(text), []
        for path, content, is_source in self._files:
            at = content.find(needle) if is_source else -1
            while at >= 0:
                places.append(Location(path, content.count(b"\n", 0, at) + 1, holds_text=True))
                if len(places) == _MOST_PLACES:
                    return places
                at = content.find(needle, at + len(needle))
        return places

    @cached_property
    def _files(self) -> list[_ProjectFile]:
        files, total = [], 0
        for path in self._candidates():
            with suppress(OSError):
                if path.is_file() and (status := path.stat()).st_size <= _LARGEST_FILE:
                    name, content = path.relative_to(self._root).as_posix(), path.read_bytes()
                    if path.suffix == ".py" or not _GENERATED.search(content, 0, 200):
                        files.append(_ProjectFile(name, content, self._is_source(name, content, status.st_mtime)))
                        total += len(content)
            if total > _LARGEST_TOTAL:
                break
        return files

    def _is_source(self, name: str, content: bytes, modified: float) -> bool:
        is_record = (
            modified > self._started or _RECORD_NAME.search(name) or _RECORD_CONTENT.search(content, 0, _SNIFFED)
        )
        return name.endswith(".py") or not is_record

    def _candidates(self) -> Iterator[Path]:
        for folder, subfolders, names in os.walk(self._root):
            subfolders[:] = sorted(name for name in subfolders if self._is_source_folder(Path(folder, name)))
            paths = (Path(folder, name) for name in sorted(names))
            yield from (path for path in paths if path.suffix.lower() in _SUFFIXES and path not in self._skipped)

    def _is_source_folder(self, path: Path) -> bool:
        if path.name.startswith(".") or path.name in _SKIPPED_FOLDERS or path in self._skipped:
            return False
        return not any(os.path.lexists(path / sign) for sign in ("pyvenv.cfg", "conda-meta"))
