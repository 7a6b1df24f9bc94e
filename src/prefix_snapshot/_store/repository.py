"""Finds the stores of a git repository by their files' suffix, in the working tree and at a merge base."""

import io
import os
import shlex
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._store import SUFFIX
from prefix_snapshot._store.contents import FOLDERS, parse_store, require_intact
from prefix_snapshot._store.folder import is_store_file
from prefix_snapshot._store.records import Store


class Repository:
    def __init__(self) -> None:
        self.root = Path.cwd()
        self.root = Path(os.fsdecode(self._git("rev-parse", "--show-toplevel").rstrip(b"\n")))

    def merge_base(self, base: str) -> str:
        commit = self._run("rev-parse", "--verify", "--quiet", "--end-of-options", f"{base}^{{commit}}").stdout.strip()
        is_shallow = self._git("rev-parse", "--is-shallow-repository").strip() == b"true"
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

    def stores_at(self, commit: str) -> dict[str, Store]:
        """Return the stores in a commit. They may be damaged, since the change at hand may be what repairs them."""
        listing = (line.partition(b"\t") for line in self._git("ls-tree", "-r", "-z", commit).split(b"\0"))
        blobs = {path: info.split()[2] for info, _, name in listing if _is_store_path(path := os.fsdecode(name))}
        batch = io.BytesIO(self._git("cat-file", "--batch", given=b"".join(blob + b"\n" for blob in blobs.values())))
        files = []
        for path in blobs:
            size = batch.readline().split()[-1]
            if not size.isdigit():
                raise InputError(f"this clone lacks {path} as it was at the merge base. Fetch it without --filter")
            files.append((path, batch.read(int(size) + 1)[:-1]))
        return _parse_stores(files, f"{commit[:12]}:")

    def working_stores(self) -> dict[str, Store]:
        """Uncommitted files count, so that the gate can be tried before a commit. Ignored ones do not."""
        listing = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", f"*.{SUFFIX}")
        paths = {path for path in map(os.fsdecode, listing.split(b"\0")) if _is_store_path(path)}
        try:
            files = [(path, (self.root / path).read_bytes()) for path in sorted(paths) if (self.root / path).exists()]
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
        stores = _parse_stores(files, "")
        for folder, store in stores.items():
            require_intact(store.damaged, folder)
        return stores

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


def _is_store_path(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return is_store_file(name) and folder.rpartition("/")[2] in FOLDERS


def _parse_stores(files: Iterable[tuple[str, bytes]], revision: str) -> dict[str, Store]:
    contents: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
    for path, content in files:
        folder = PurePosixPath(path).parent.parent
        contents[str(folder)][str(PurePosixPath(path).relative_to(folder))] = content
    return {folder: parse_store(files_by_path, revision + folder) for folder, files_by_path in contents.items()}
