"""Writes report files. The suffix of a file's name picks the format."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from prefix_snapshot._core.errors import InputError, require_extra
from prefix_snapshot._report import html, json_report, markdown, prometheus
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Report

_Result = TypeVar("_Result")

_RENDERERS: dict[str, Callable[[Report], str]] = {
    ".json": json_report.render,
    ".md": markdown.render,
    ".html": html.render,
    ".prom": prometheus.render,
}
# For each format that needs an extra: the module, the extra's name, and what the error message calls the format.
_EXTRAS = {
    ".html": ("jinja2", "html", "An HTML report"),
    ".prom": ("prometheus_client", "prometheus", "A Prometheus report"),
}


def check_destination(path: Path) -> None:
    """Raise `InputError` if a report cannot be written to `path`, which would otherwise show only after the run."""
    suffix = path.suffix.lower()
    if suffix not in _RENDERERS:
        raise _make_write_error(path, f"its name must end in one of {', '.join(_RENDERERS)}")
    if suffix in _EXTRAS:
        require_extra(*_EXTRAS[suffix])
    check_writable(path)


def check_writable(path: Path) -> None:
    with _convert_os_errors(path):
        if path.is_dir():
            raise _make_write_error(path, "it is a folder")
        for parent in path.parents:
            if parent.is_file():
                raise _make_write_error(path, f"{parent} is not a folder")


def write_report(report: Report, path: Path) -> None:
    write_by_suffix(report, path, _RENDERERS)


def write_by_suffix(result: _Result, path: Path, renderers: Mapping[str, Callable[[_Result], str]]) -> None:
    """Write the result of a run or an audit to `path`. `renderers` has a function for each suffix, such as ".md"."""
    check_destination(path)
    render = renderers[path.suffix.lower()]
    write_text(path, render(result).rstrip("\n") + "\n")


def write_text(path: Path, content: str) -> None:
    with _convert_os_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8", newline="\n")


@contextmanager
def _convert_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _make_write_error(path, str(error.strerror)) from error


def _make_write_error(path: Path, reason: str) -> InputError:
    return InputError(escape_for_log(f"cannot write {path}: {reason}"))
