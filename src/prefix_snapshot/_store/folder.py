"""The store on disk."""

import os
import re
import tempfile
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._prefix.prefix import text_digest
from prefix_snapshot._store import SUFFIX
from prefix_snapshot._store.contents import FOLDERS, INVALIDATIONS, Contents, parse_store, render_store
from prefix_snapshot._store.records import Store
from prefix_snapshot._store.syntax import DamagedFile, list_significant_lines

# A file is first written under a name of this form, and then renamed.
_UNFINISHED = re.compile(rf"\..+\.{SUFFIX}\.tmp")


class StoreFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.location = Path(os.path.relpath(path)).as_posix() if path.is_relative_to(Path.cwd()) else str(path)
        self._contents: Contents = {}

    def read(self) -> Store:
        paths = self._list_paths(is_store_file)
        self._contents = {path: content for path in paths if (content := self._read_file(path)) is not None}
        return parse_store(self._contents, self.location)

    def write(self, store: Store) -> tuple[int, int]:
        """Write a store over the folder as it was last read.

        Return how many files were written, and how many deleted.
        """
        contents = render_store(store)
        changed = [path for path, content in contents.items() if not self._is_up_to_date(path, content)]
        for path in changed:
            self.write_file(path, contents[path])
        # Last, and tests before prefixes, so that a process that is killed leaves no reference dangling.
        obsolete = [path for path in self._contents if unicodedata.normalize("NFC", path) not in contents]
        obsolete.sort(key=lambda path: -FOLDERS.index(path.partition("/")[0]))
        for path in [*obsolete, *self._list_paths(_UNFINISHED.fullmatch)]:
            with self._naming_errors("delete", path):
                (self.path / path).unlink(missing_ok=True)
        return len(changed), len(obsolete)

    def write_file(self, path: str, content: bytes) -> None:
        file = self.path / path
        with self._naming_errors("write", path):
            file.parent.mkdir(parents=True, exist_ok=True)
            unfinished = file.with_name(f".{file.name}.tmp")
            try:
                unfinished.write_bytes(content)
                unfinished.replace(file)
            finally:
                unfinished.unlink(missing_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep out other updates. The lock file lies outside the store, so that nobody commits it."""
        from filelock import FileLock

        key = text_digest(f"{self.path.resolve()} {Path.home()}")
        lock = FileLock(Path(tempfile.gettempdir(), f"prefix-snapshot-{key}.lock"))
        with self._naming_errors("lock", ""):
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _list_paths(self, is_wanted: Callable[[str], object]) -> list[str]:
        paths = []
        for folder in FOLDERS:
            with self._naming_errors("read", ""), suppress(FileNotFoundError):
                paths += [f"{folder}/{file.name}" for file in (self.path / folder).iterdir() if is_wanted(file.name)]
        return paths

    def _read_file(self, path: str) -> bytes | None:
        with self._naming_errors("read", path), suppress(FileNotFoundError):
            return (self.path / path).read_bytes()
        return None

    def _is_up_to_date(self, path: str, content: bytes) -> bool:
        if path not in self._contents:
            return False
        with suppress(DamagedFile):
            if path.startswith(INVALIDATIONS) or self._contents[path] == content:
                return True
            old, new = (
                [text for _, text in list_significant_lines(version)] for version in (self._contents[path], content)
            )
            return old == new
        return False

    @contextmanager
    def _naming_errors(self, action: str, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot {action} {self.location}/{path}: {error.strerror or error}") from None


def is_store_file(name: str) -> bool:
    """Editors and macOS put hidden files with the same suffix beside ours."""
    return name.endswith(f".{SUFFIX}") and not name.startswith(".")
