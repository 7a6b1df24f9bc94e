"""Finds the stores of a git repository by their files' suffix, in the working tree and in commits."""

import io
import os
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._store import SUFFIX
from prefix_snapshot._store.contents import FOLDERS, INVALIDATIONS, parse_store, require_intact
from prefix_snapshot._store.folder import is_store_file
from prefix_snapshot._store.records import Store

_HEADS = "HEAD", "MERGE_HEAD"


class Commit(NamedTuple):
    id: str
    parent: str
    """Empty for a first commit, and for the oldest one that a shallow clone has."""
    date: str
    author: str
    subject: str


class Repository:
    def __init__(self, folder: Path | None = None) -> None:
        self.root = folder or Path.cwd()
        self.root = Path(os.fsdecode(self._git("rev-parse", "--show-toplevel").rstrip(b"\n")))

    def merge_base(self, base: str) -> str:
        commit = self._run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{base}^{{commit}}").stdout.strip()
        is_shallow = self.is_shallow()
        deepen = "git fetch --unshallow origin (on GitHub Actions, check out with fetch-depth: 0)"
        if not commit:
            branch = base.removeprefix("origin/")
            fetch = shlex.join(["git", "fetch", "origin", f"{branch}:refs/remotes/origin/{branch}"])
            also = f". This clone is also shallow: {deepen}" if is_shallow else ""
            raise InputError(
                f"git does not know the base {base!r}. Fetch it, and name it origin/{branch}: {fetch}{also}"
            )
        if merge_base := self._run("merge-base", commit.decode(), "HEAD").stdout.strip():
            return merge_base.decode()
        if is_shallow:
            raise InputError(f"this clone is too shallow to hold the merge base with {base}. Fetch more: {deepen}")
        raise InputError(f"HEAD has no commit in common with {base}. Fetch and name the branch that it started from")

    def is_shallow(self) -> bool:
        return self._git("rev-parse", "--is-shallow-repository").strip() == b"true"

    def list_store_commits(self) -> list[Commit]:
        """Return the commits that changed a store, newest first. A merge only repeats what its branches did."""
        fields = "--format=%H%x00%P%x00%as%x00%an%x00%s"
        output = self._run("log", "--no-merges", "--full-history", "--no-show-signature", fields, "--", f"*.{SUFFIX}")
        return [Commit(*line.split("\0")) for line in output.stdout.decode(errors="replace").split("\n") if line]

    def read_at(self, commit: str, path: str) -> bytes | None:
        """Return a file as a commit has it, or None if the commit has no such file."""
        result = self._run("cat-file", "blob", f"{commit}:{PurePosixPath(path)}")
        return None if result.returncode else result.stdout

    def stores_at(self, commit: str) -> dict[str, Store]:
        """Return the stores in a commit. They may be damaged, since the change at hand may be what repairs them."""
        listing = (line.partition(b"\t") for line in self._git("ls-tree", "-r", "-z", commit).split(b"\0"))
        blobs = {path: info.split()[2] for info, _, name in listing if _is_store_path(path := os.fsdecode(name))}
        return _parse_stores(self._read_blobs(blobs), f"{commit[:12]}:")

    def list_committed(self, folder: Path) -> set[str]:
        """Return the names of a folder's files that are committed, on this branch or on one that is being merged."""
        path = f"{folder.resolve().relative_to(self.root.resolve()).as_posix()}/"
        listings = (self._run("ls-tree", "-z", "--name-only", head, "--", path).stdout for head in _HEADS)
        return {PurePosixPath(os.fsdecode(name)).stem for listing in listings for name in listing.split(b"\0")}

    def working_stores(self) -> dict[str, Store]:
        """Uncommitted files count, so that the gate can be tried before a commit. Ignored ones do not."""
        listing = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", f"*.{SUFFIX}")
        paths = {path for path in map(os.fsdecode, listing.split(b"\0")) if _is_store_path(path)}
        try:
            files = [(path, (self.root / path).read_bytes()) for path in sorted(paths) if (self.root / path).exists()]
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
        on_disk = {path for path, _ in files}
        files += self._read_blobs({path: blob for path, blob in self._list_sparse_files() if path not in on_disk})
        stores = _parse_stores(files, "")
        for folder, store in stores.items():
            require_intact(store.damaged, folder)
        return stores

    def _list_sparse_files(self) -> Iterator[tuple[str, bytes]]:
        """Yield the path and blob of each store file that a sparse checkout keeps in the index only."""
        for line in self._git("ls-files", "-z", "-t", "--stage", "--", f"*.{SUFFIX}").split(b"\0"):
            info, _, name = line.partition(b"\t")
            if info.startswith(b"S") and _is_store_path(path := os.fsdecode(name)):
                yield path, info.split()[2]

    def _read_blobs(self, blobs: Mapping[str, bytes]) -> list[tuple[str, bytes]]:
        batch = io.BytesIO(self._git("cat-file", "--batch", given=b"".join(blob + b"\n" for blob in blobs.values())))
        files = []
        for path in blobs:
            size = batch.readline().split()[-1]
            if not size.isdigit():
                raise InputError(f"this clone lacks a version of {path}. Fetch it without --filter")
            files.append((path, batch.read(int(size) + 1)[:-1]))
        return files

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        result = self._run(*arguments, given=given)
        if result.returncode:
            raise InputError(f"git {arguments[0]} failed: {' '.join(os.fsdecode(result.stderr).split())}")
        return result.stdout

    def _run(self, *arguments: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(["git", *arguments], cwd=self.root, input=given, capture_output=True)
        except OSError as error:
            raise InputError(f"cannot run git: {error.strerror}") from None


def list_uncommitted_declarations(store_folder: Path) -> set[str]:
    """Without git nothing shows that a declaration is still the author's own, so none counts as uncommitted."""
    folder = store_folder / INVALIDATIONS
    with suppress(InputError, ValueError):
        return {file.stem for file in folder.glob(f"*.{SUFFIX}")} - Repository(folder).list_committed(folder)
    return set()


def _is_store_path(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return is_store_file(name) and folder.rpartition("/")[2] in FOLDERS


def _parse_stores(files: Iterable[tuple[str, bytes]], revision: str) -> dict[str, Store]:
    contents: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
    for path, content in files:
        folder = PurePosixPath(path).parent.parent
        contents[str(folder)][str(PurePosixPath(path).relative_to(folder))] = content
    return {folder: parse_store(files_by_path, revision + folder) for folder, files_by_path in contents.items()}
