"""An audit's result in each format."""

from importlib import import_module
from pathlib import Path

from prefix_snapshot._report.audit.model import Audit
from prefix_snapshot._report.files import write_text

_MODULES = {".json": "json_report", ".md": "markdown", ".html": "html", ".prom": "metrics"}


def write_report(audit: Audit, path: Path) -> None:
    module = import_module(f"{__name__}.{_MODULES[path.suffix.lower()]}")
    write_text(path, module.render(audit).rstrip("\n") + "\n")
