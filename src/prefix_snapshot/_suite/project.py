"""The user's project as one process of a run sees it: its settings, its files and its ids."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from prefix_snapshot._analysis.config import apply_severities
from prefix_snapshot._analysis.engine import AnalysisContext
from prefix_snapshot._core.finding import Finding, Location
from prefix_snapshot._suite.project_files import ProjectFiles
from prefix_snapshot._suite.settings import Settings


class Project:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.sources = ProjectFiles(settings.root, {settings.store_folder, *settings.reports})
        self.context = AnalysisContext(settings.config, self.sources.contains)

    def apply_severities(self, findings: Iterable[Finding], ignored: Collection[str] = ()) -> list[Finding]:
        return apply_severities(findings, self.settings.config, ignored)

    def apply_strict(self, findings: list[Finding]) -> list[Finding]:
        """Return the findings as errors under `--prefix-strict`, and otherwise as they are."""
        return [replace(found, severity="error") for found in findings] if self.settings.strict else findings

    def call_location(self, file: str, line: int) -> Location | None:
        relative = self.sources.relative(Path(file))
        return Location(relative, line, holds_text=False) if relative else None
