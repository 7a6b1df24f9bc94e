"""Reads the files that can hold prompt text: the project's own, and those of the packages that it has imported."""

import os
import re
import sys
import sysconfig
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

FileRole = Literal["product", "test", "doc", "record"]
"""A record is what a run wrote, such as a log. It may hold a fixed value, but is never named as a text's source."""

_TEMPLATE_SUFFIXES = {
    *(".prompt", ".prompty", ".j2", ".jinja", ".jinja2", ".tmpl", ".tpl", ".template", ".mako", ".mustache"),
    *(".hbs", ".liquid"),
}
_TEXT_SUFFIXES = {".md", ".mdx", ".txt", ".rst", ".yaml", ".yml", ".toml"}
_SUFFIXES = {".py", ".json", ".xml", ".html", *_TEMPLATE_SUFFIXES, *_TEXT_SUFFIXES}
CODE_SUFFIXES = (
    *(".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".go", ".rs", ".java", ".kt", ".scala"),
    *(".cs", ".rb", ".php", ".swift", ".dart", ".ex", ".exs", ".sh"),
)
"""Other languages than Python are searched only where another process may send the requests."""
_SKIPPED_FOLDERS = {
    *("__pycache__", "__snapshots__", "build", "dist", "htmlcov", "node_modules", "site-packages"),
    *("cassettes", "log", "logs"),
}
# Cassettes, JUnit files and our own reports repeat a prompt or the date, and are left out altogether.
_GENERATED = re.compile(
    rb'interactions"?:|<testsuite|prefix-snapshot (?:report|audit)|"format": \d+,\s+"(?:summary|requests)"'
)
_RECORD_NAME = re.compile(r"(?:\b|_)(?:log|traj|traces?|trajectories|transcripts?|recordings?|outputs?|runs|tmp)[./]")
_RECORD_CONTENT = re.compile(
    rb'^\W?(?:\d{4}-\d\d-\d\d[T ]\d\d:\d\d|(?:DEBUG|INFO)\b)|"(?:request|response|usage|choices)": ?[{\[]', re.MULTILINE
)
_TEST_NAME = re.compile(
    r"(?:\A|/)(?:tests?/|__tests__/|test_[^/]*\Z|conftest\.py\Z)|(?:_test\.(?:py|go)|\.(?:test|spec)\.\w?[jt]sx?)\Z"
)
_DOC_NAME = re.compile(
    r"(?:\A|/)(?:docs?/|(?:readme|changelog|contributing|news|history)[\w.-]*(?<!\.py)\Z)", re.IGNORECASE
)
_SNIFFED_BYTES = 2000
_SMALL_FILE = 256 << 10
_LARGEST_FILE = 8 << 20
MAX_TOTAL_BYTES = 128 << 20
MAX_LISTED_FILES = 200_000


class SourceFile(NamedTuple):
    path: str
    """From the project's root, with forward slashes."""
    content: bytes
    role: FileRole


def is_test_file(path: str) -> bool:
    return bool(_TEST_NAME.search(path))


def read_project_files(
    root: Path, skipped: Collection[Path], run_started: float, in_any_language: bool
) -> tuple[list[SourceFile], str]:
    """Return the project's files by name, and a note if some were left unread. Source and prompts are read first."""
    suffixes = _SUFFIXES.union(CODE_SUFFIXES if in_any_language else ())
    listed = [*islice(_list_files(root, skipped, suffixes), MAX_LISTED_FILES + 1)]
    files, total, unread = [], 0, []
    for name, status in sorted(listed, key=lambda file: _rank(file[0], file[1].st_size)):
        if total > MAX_TOTAL_BYTES:
            unread.append(name)
            continue
        with suppress(OSError):
            content = (root / name).read_bytes()
            total += len(content)
            if name.endswith(CODE_SUFFIXES) or not _GENERATED.search(content, 0, 200):
                files.append(SourceFile(name, content, _choose_role(name, content, status.st_mtime > run_started)))
    note = ""
    if len(listed) > MAX_LISTED_FILES:
        note = f"the search for prompt text gave up after {MAX_LISTED_FILES:,} files, at {listed[-1][0]}"
    elif unread:
        limit = f"{MAX_TOTAL_BYTES >> 20} MiB"
        note = f"the search for prompt text gave up after {limit}, and left {len(unread):,} unread, such as {unread[0]}"
    return sorted(files), note


def _list_files(root: Path, skipped: Collection[Path], suffixes: set[str]) -> Iterator[tuple[str, os.stat_result]]:
    """A linked folder is walked unless it leads back into a folder that is walked anyway, or to one above it."""
    walked = [root.resolve()]

    def is_worth_walking(folder: Path) -> bool:
        if folder.name.startswith(".") or folder.name in _SKIPPED_FOLDERS or folder in skipped:
            return False
        if any(os.path.lexists(folder / sign) for sign in ("pyvenv.cfg", "conda-meta", ".rustc_info.json")):
            return False
        if folder.is_symlink():
            target = folder.resolve()
            if any(target.is_relative_to(other) or other.is_relative_to(target) for other in walked):
                return False
            walked.append(target)
        return True

    for folder, subfolders, names in os.walk(root, followlinks=True):
        subfolders[:] = [name for name in sorted(subfolders) if is_worth_walking(Path(folder, name))]
        for path in (Path(folder, name) for name in sorted(names)):
            with suppress(OSError):
                is_wanted = path.suffix.lower() in suffixes and path not in skipped and path.is_file()
                if is_wanted and (status := path.stat()).st_size <= _LARGEST_FILE:
                    yield path.relative_to(root).as_posix(), status


def _rank(name: str, size: int) -> tuple[bool, bool, bool]:
    suffix = Path(name).suffix.lower()
    is_source = suffix in CODE_SUFFIXES or suffix in _TEMPLATE_SUFFIXES or "prompt" in name.lower()
    return size > _SMALL_FILE and suffix != ".py", not is_source, suffix not in _TEXT_SUFFIXES


def _choose_role(name: str, content: bytes, is_new: bool) -> FileRole:
    if not name.endswith(CODE_SUFFIXES) and (
        is_new or _RECORD_NAME.search(name) or _RECORD_CONTENT.search(content, 0, _SNIFFED_BYTES)
    ):
        return "record"
    return "test" if is_test_file(name) else "doc" if _DOC_NAME.search(name) else "product"


class ImportedPackages:
    """The modules that were imported from outside the project, and the templates and texts that lie beside them."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._contents: list[bytes] = []
        self._seen: set[str] = set()
        self._total = 0

    def read(self) -> list[bytes]:
        """Return the content of each file. Modules that were imported since the last call are added."""
        for name, module in [*sys.modules.items()]:
            if name not in self._seen and name.partition(".")[0] not in sys.stdlib_module_names:
                self._seen.add(name)
                # A lazy module would be loaded by asking it for an attribute.
                with suppress(AttributeError, OSError):
                    self._add_module(object.__getattribute__(module, "__dict__").get("__file__"))
        return self._contents

    def _add_module(self, file: object) -> None:
        if not (isinstance(file, str) and file.endswith(".py")) or "prefix_snapshot" in file:
            return
        path = Path(file)
        if path.is_relative_to(self._root) and not path.is_relative_to(sysconfig.get_path("purelib")):
            return
        for source in [path, *(_list_package_data(path.parent) if path.name == "__init__.py" else ())]:
            if self._total <= MAX_TOTAL_BYTES and source.stat().st_size <= 4 * _SMALL_FILE:
                self._contents.append(source.read_bytes())
                self._total += len(self._contents[-1])


def _list_package_data(package: Path) -> Iterator[Path]:
    """JSON counts only beside the modules, or where a folder's name promises text: SDKs ship thousands of schemas."""
    for folder, subfolders, names in os.walk(package):
        is_deep = len(Path(folder).relative_to(package).parts) >= 2
        subfolders[:] = (
            [] if is_deep else [name for name in subfolders if not Path(folder, name, "__init__.py").exists()]
        )
        has_texts = Path(folder) == package or re.search("prompt|template|translation", Path(folder).name)
        suffixes = _TEMPLATE_SUFFIXES | _TEXT_SUFFIXES | ({".json"} if has_texts else set())
        yield from (Path(folder, name) for name in names if Path(name).suffix.lower() in suffixes)
