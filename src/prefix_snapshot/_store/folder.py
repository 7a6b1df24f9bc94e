"""The store on disk."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._prefix.recipe import text_digest
from prefix_snapshot._store import SUFFIX
from prefix_snapshot._store.contents import FOLDERS, INVALIDATIONS, Contents, contents_of, store_of
from prefix_snapshot._store.records import Store
from prefix_snapshot._store.syntax import Damaged, significant_lines

# A file is written under such a name, and then renamed.
_UNFINISHED = re.compile(rf"\..+\.{SUFFIX}\.tmp")


class StoreFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.location = Path(os.path.relpath(path)).as_posix() if path.is_relative_to(Path.cwd()) else str(path)
        self._contents: Contents = {}

    def read(self) -> Store:
        paths = self._paths(is_store_file)
        self._contents = {path: content for path in paths if (content := self._read_file(path)) is not None}
        return store_of(self._contents, self.location)

    def write(self, store: Store) -> tuple[int, int]:
        """Make the folder, as last read, hold a store. Returns how many files were written and deleted."""
        contents = contents_of(store)
        changed = [path for path, content in contents.items() if not self._holds(path, content)]
        for path in changed:
            self.write_file(path, contents[path])
        # Last, and tests before prefixes, so that a process that is killed leaves no reference dangling.
        obsolete = sorted(self._contents.keys() - contents.keys(), reverse=True)
        for path in [*obsolete, *self._paths(_UNFINISHED.fullmatch)]:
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
        """Keeps out other updates. The lock file lies elsewhere, so that nobody commits it."""
        from filelock import FileLock

        key = text_digest(f"{self.path.resolve()} {Path.home()}")
        lock = FileLock(Path(tempfile.gettempdir(), f"prefix-snapshot-{key}.lock"))
        with self._naming_errors("lock", ""):
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _paths(self, is_wanted: Callable[[str], object]) -> list[str]:
        paths = []
        for folder in FOLDERS:
            with self._naming_errors("read", ""), suppress(FileNotFoundError):
                paths += [f"{folder}/{file.name}" for file in (self.path / folder).iterdir() if is_wanted(file.name)]
        return paths

    def _read_file(self, path: str) -> bytes | None:
        with self._naming_errors("read", path), suppress(FileNotFoundError):
            return (self.path / path).read_bytes()
        return None

    def _holds(self, path: str, content: bytes) -> bool:
        if path not in self._contents:
            return False
        with suppress(Damaged):
            if path.startswith(INVALIDATIONS) or self._contents[path] == content:
                return True
            old, new = ([text for _, text in significant_lines(each)] for each in (self._contents[path], content))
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
