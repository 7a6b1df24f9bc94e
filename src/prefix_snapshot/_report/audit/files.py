"""Writes an audit's report files. The suffix of a file's name picks the format."""

from pathlib import Path

from prefix_snapshot._report.audit import html, json_report, markdown, metrics
from prefix_snapshot._report.audit.model import Audit
from prefix_snapshot._report.files import write_by_suffix

_RENDERERS = {".json": json_report.render, ".md": markdown.render, ".html": html.render, ".prom": metrics.render}


def write_report(audit: Audit, path: Path) -> None:
    write_by_suffix(audit, path, _RENDERERS)
