"""The user's project as one process of a run sees it: its settings, its files and its ids."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from prefix_snapshot._analysis.config import graded
from prefix_snapshot._analysis.engine import Criteria
from prefix_snapshot._core.finding import Finding, Location
from prefix_snapshot._suite.settings import Settings
from prefix_snapshot._suite.sources import Sources

TEARDOWN = " <teardown>"
FIXTURE = "::<fixture "


class Project:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.sources = Sources(settings.root, {settings.folder, *settings.reports})
        self.criteria = Criteria(settings.config, self.sources.hold)

    def graded(self, findings: Iterable[Finding], ignored: Collection[str] = ()) -> list[Finding]:
        return graded(findings, self.settings.config, ignored)

    def enforced(self, findings: list[Finding]) -> list[Finding]:
        """Return the findings as errors under `--prefix-strict`, and otherwise as they are."""
        return [replace(found, severity="error") for found in findings] if self.settings.strict else findings

    def call_location(self, file: str, line: int) -> Location | None:
        relative = self.sources.relative(Path(file))
        return Location(relative, line, holds_text=False) if relative else None


def fixture_name(owner: str) -> str | None:
    _, is_fixture, rest = owner.partition(FIXTURE)
    return rest.partition(">")[0] if is_fixture else None
