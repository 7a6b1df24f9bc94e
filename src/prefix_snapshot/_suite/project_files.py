"""Finds prompt text in the project's own files."""

import time
from collections import Counter
from collections.abc import Collection
from functools import cache, cached_property
from pathlib import Path

from prefix_snapshot._core.finding import Location
from prefix_snapshot._suite.source_files import FileRole, SourceFile, read_project_files
from prefix_snapshot._text import to_utf8

_MAX_PLACES = 8
_SAMPLED_LINES, _MIN_LINE_LENGTH, _MAX_LINE_LENGTH = 8, 24, 2000


class ProjectFiles:
    """The files are read when they are first needed, which a run without findings or local values never does."""

    def __init__(self, root: Path, skipped: Collection[Path], in_any_language: bool = False) -> None:
        self.note = ""
        """Says that the search left files unread, if it did."""
        self._root = root
        self._skipped = skipped
        self._in_any_language = in_any_language
        self._started = time.time()
        self._find_roles = cache(self._search_roles)
        self._find_places = cache(self._search_places)

    @cached_property
    def files(self) -> list[SourceFile]:
        files, self.note = read_project_files(self._root, self._skipped, self._started, self._in_any_language)
        return files

    def contains(self, text: str) -> bool:
        return bool(self._find_roles(text))

    def list_roles(self, text: str) -> set[FileRole]:
        """Return the roles of the files that hold a text."""
        return self._find_roles(text)

    def locate(self, needles: tuple[str, ...]) -> Location | None:
        """Return where the first needle that is found lies. It must occur only once outside tests and docs."""
        quoted = None
        for places in filter(None, map(self._find_places, needles)):
            if own := [place for place, role in places if role == "product"]:
                # A test may quote the whole line of a template, or hold the text itself.
                return own[0] if len(own) == 1 and len(places) < _MAX_PLACES else quoted
            if len(places) == 1:
                quoted = quoted or places[0][0]
        return quoted

    def find_source_file(self, prompt: str) -> str | None:
        """Return the file that most of a prompt comes from, unless that file is a test or a doc."""
        lines = [line for line in map(str.strip, prompt.split("\n")) if len(line) >= _MIN_LINE_LENGTH]
        sample = lines[:: len(lines) // _SAMPLED_LINES + 1]
        counts = Counter(place.file for line in sample if (place := self.locate((line[:_MAX_LINE_LENGTH],))))
        most = {file for file, count in counts.most_common(1) if 2 * count >= len(sample)}
        return (
            next((file.path for file in self.files if file.path in most and file.role == "product"), None)
            if most
            else None
        )

    def relative(self, path: Path) -> str | None:
        """Return a path from the project's root, or None if it lies outside the project or in an installed package."""
        for candidate, root in ((path, self._root), (path.resolve(), self._root.resolve())):
            if candidate.is_relative_to(root) and "site-packages" not in candidate.relative_to(root).parts:
                return candidate.relative_to(root).as_posix()
        return None

    def _search_roles(self, text: str) -> set[FileRole]:
        needle = to_utf8(text)
        roles: set[FileRole] = set()
        for file in self.files if needle else ():
            if file.role not in roles and needle in file.content:
                roles.add(file.role)
        return roles

    def _search_places(self, text: str) -> list[tuple[Location, FileRole]]:
        needle, places = to_utf8(text), []
        for path, content, role in self.files:
            at = -1 if role == "record" else content.find(needle)
            while at >= 0:
                places.append((Location(path, content.count(b"\n", 0, at) + 1, holds_text=True), role))
                if len(places) == _MAX_PLACES:
                    return places
                at = content.find(needle, at + len(needle))
        return places
