"""Finds and opens input: files, folders, standard input and fsspec URLs, plain or gzipped."""

import gzip
import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Semaphore
from typing import IO, Any, NamedTuple, cast

from prefix_snapshot._core.errors import InputError, require_extra
from prefix_snapshot._core.exchange import public_url
from prefix_snapshot._logs.rows import FieldPaths
from prefix_snapshot._logs.skipped import SkippedInput

STDIN = "-"
GZIP_MAGIC = b"\x1f\x8b"
EXPANSION_LIMIT = 500
_EXPANSION_ALLOWANCE = 8 << 20
_BUFFER = 1 << 20
_MOST_KEPT_OPEN = 64
_NO_LOG = re.compile(r"[0-9a-f-]{36}/tool-results/|(?:^|/)data/[^/]+_(?:in|out)put\.json(?:\.gz)?$")
"""Files among logs that may look like one: what Claude Code's tools returned, and Bedrock's large bodies."""
_URL = re.compile(r"[a-z][\w+.-]+(?:://|::)", re.IGNORECASE)
_open_slots = Semaphore(_MOST_KEPT_OPEN)


class LogFile(NamedTuple):
    path: str
    """As messages and reports show it: a URL has lost its password and query."""
    size: int = 0
    """In bytes as stored. It is 0 for a pipe that is not spooled yet."""
    named: bool = True
    """False for a file that was found in a folder, and so may be no log at all."""
    url: str = ""
    spool: IO[bytes] | None = None
    """For a pipe, the temporary file that holds its content."""
    field_paths: FieldPaths = ()


def find_log_files(paths: Iterable[str], tally: SkippedInput, field_paths: FieldPaths = ()) -> list[LogFile]:
    """Return each file once, and a folder's files in the order of their names, without the hidden ones."""
    files: dict[str, LogFile] = {}
    for path in paths:
        shown = _hide_url_password(path) if _URL.match(path) else path
        try:
            listed = [*_find_remote_files(path)] if _URL.match(path) else [*_find_local_files(path, tally)]
        except (OSError, ValueError, ImportError) as error:
            tally.refuse(shown, f"{shown}: {describe_error(error).replace(path, shown)}")
            continue
        if not listed:
            tally.refuse(shown, f"{shown}: nothing to check: it holds no file")
        for file in listed:
            if file.named or not _NO_LOG.search(file.path):
                files.setdefault(file.url or os.path.realpath(file.path), file._replace(field_paths=field_paths))
    return [*files.values()]


def describe_error(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "No such file or directory"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _find_local_files(path: str, tally: SkippedInput) -> Iterator[LogFile]:
    def refuse(error: OSError) -> None:
        tally.refuse(error.filename, f"{error.filename}: {describe_error(error)}")

    if path == STDIN or not Path(path).is_dir():
        yield LogFile(path, 0 if path == STDIN else Path(path).stat().st_size)
        return
    visited = set()
    for folder, folders, names in os.walk(path, onerror=refuse, followlinks=True):
        visited.add(Path(folder).resolve())
        folders[:] = [name for name in _sort_visible(folders) if Path(folder, name).resolve() not in visited]
        for file in (Path(folder, name) for name in _sort_visible(names)):
            if file.is_file():
                yield LogFile(file.as_posix(), file.stat().st_size, named=False)
            elif not file.exists():
                tally.refuse(str(file), f"{file}: the link leads nowhere")


def _sort_visible(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))


def _find_remote_files(url: str) -> Iterator[LogFile]:
    require_extra("fsspec", "remote", "A URL")
    with _as_os_errors():
        system, path = _file_system(url)
        is_pattern = "*" in path
        if not is_pattern and (info := system.info(path))["type"] != "directory":
            yield LogFile(_hide_url_password(url), info["size"] or 0, url=url)
            return
        listed = system.glob(path, detail=True) if is_pattern else system.find(path, detail=True)
    # The URL's own start and end hold what the path lacks: a host, an account, an archive.
    folder = path.partition("*")[0].rpartition("/")[0] if is_pattern else path.rstrip("/")
    inner, chained, outer = url.partition("::")
    start = inner.partition("*")[0].rpartition("/")[0] if is_pattern else inner.removesuffix("/")
    for name, info in sorted(listed.items()):
        below = name.removeprefix(folder).lstrip("/")
        if info["type"] == "file" and "/." not in f"/{below}":
            member = f"{start}/{below}{chained}{outer}"
            yield LogFile(_hide_url_password(member), info["size"] or 0, named=False, url=member)


def _file_system(url: str) -> Any:
    import fsspec  # type: ignore[import-untyped]

    return fsspec.url_to_fs(url)


def _hide_url_password(url: str) -> str:
    return "::".join(public_url(part) if "@" in part or "?" in part else part for part in url.split("::"))


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """Each of fsspec's back ends raises errors of its own, and their text may quote a signed URL."""
    try:
        yield
    except FileNotFoundError:
        raise
    except Exception as error:
        raise OSError(re.sub(r"(?<=://)[^/\s]*@|\?\S+", "", describe_error(error))) from None


@contextmanager
def open_unpacked(file: LogFile, start: int = 0) -> Iterator[io.BufferedReader]:
    """Open a file, and unpack it if it is gzipped. Only a plain file can be opened past its start."""
    with ExitStack() as stack:
        stream = stack.enter_context(_open_stored(file, start))
        if not start and stream.peek(2).startswith(GZIP_MAGIC):
            stream = stack.enter_context(io.BufferedReader(_open_gzip(stream), _BUFFER))
        yield stream


@contextmanager
def _open_stored(file: LogFile, start: int) -> Iterator[io.BufferedReader]:
    if file.url:
        with _as_os_errors():
            system, path = _file_system(file.url)
            remote = system.open(path)
            if start:
                remote.seek(start)
        with remote:
            yield io.BufferedReader(_CountingReader(_as_os_errors()(remote.read)), _BUFFER)
    elif file.spool:
        yield io.BufferedReader(_open_spool(file.spool, start), _BUFFER)
    elif not _open_slots.acquire(blocking=False):
        yield io.BufferedReader(_open_for_each_read(Path(file.path), start), _BUFFER // 16)
    else:
        try:
            with Path(file.path).open("rb", _BUFFER) as stream:
                if start:
                    stream.seek(start)
                yield cast(io.BufferedReader, stream)
        finally:
            _open_slots.release()


class _CountingReader(io.RawIOBase):
    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self.bytes_read = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._read(len(buffer))
        buffer[: len(chunk)] = chunk
        self.bytes_read += len(chunk)
        return len(chunk)


def _open_spool(spool: IO[bytes], start: int) -> _CountingReader:
    """Several chunks read one spool at once, so each reader keeps an offset of its own."""

    def read(size: int) -> bytes:
        spool.seek(start + reader.bytes_read)
        return spool.read(size)

    reader = _CountingReader(read)
    return reader


def _open_for_each_read(path: Path, start: int) -> _CountingReader:
    """All files of one hour are read at once, and there may be more of them than a process may hold open."""
    identity = path.stat().st_ino

    def read(size: int) -> bytes:
        with path.open("rb", 0) as stream:
            if os.fstat(stream.fileno()).st_ino != identity:
                raise InputError("it was replaced while it was read")
            stream.seek(start + reader.bytes_read)
            return stream.read(size)

    reader = _CountingReader(read)
    return reader


def _open_gzip(stream: IO[bytes]) -> _CountingReader:
    packed = _CountingReader(stream.read)
    archive = gzip.GzipFile(fileobj=packed)

    def read(size: int) -> bytes:
        if unpacked.bytes_read > max(_EXPANSION_ALLOWANCE, EXPANSION_LIMIT * packed.bytes_read):
            raise InputError(f"it unpacks to over the limit of {EXPANSION_LIMIT} times its size")
        # `read` would lose what it had unpacked when the file is cut off.
        return archive.read1(size)

    unpacked = _CountingReader(read)
    return unpacked
