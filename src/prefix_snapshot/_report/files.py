"""Report files: the suffix picks the format."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from prefix_snapshot._core.errors import InputError, require_extra
from prefix_snapshot._report import html, json_report, markdown, prometheus
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Report

_RENDERERS: dict[str, Callable[[Report], str]] = {
    ".json": json_report.render,
    ".md": markdown.render,
    ".html": html.render,
    ".prom": prometheus.render,
}
_EXTRAS = {
    ".html": ("jinja2", "html", "An HTML report"),
    ".prom": ("prometheus_client", "prometheus", "A Prometheus report"),
}


def check_destination(path: Path) -> None:
    """Refuse now what would otherwise fail only after the whole run."""
    suffix = path.suffix.lower()
    if suffix not in _RENDERERS:
        raise _refusal(path, f"its name must end in one of {', '.join(_RENDERERS)}")
    if suffix in _EXTRAS:
        require_extra(*_EXTRAS[suffix])
    check_writable(path)


def check_writable(path: Path) -> None:
    with _file_errors(path):
        if path.is_dir():
            raise _refusal(path, "it is a folder")
        for parent in path.parents:
            if parent.is_file():
                raise _refusal(path, f"{parent} is not a folder")


def write_report(report: Report, path: Path) -> None:
    check_destination(path)
    write_text(path, _RENDERERS[path.suffix.lower()](report).rstrip("\n") + "\n")


def write_text(path: Path, content: str) -> None:
    with _file_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8", newline="\n")


@contextmanager
def _file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _refusal(path, str(error.strerror)) from error


def _refusal(path: Path, reason: str) -> InputError:
    return InputError(escape_for_log(f"cannot write {path}: {reason}"))
