"""The user's project as one process of a run sees it: its settings, its files and its ids."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from prefix_snapshot._analysis.config import graded
from prefix_snapshot._analysis.engine import Criteria
from prefix_snapshot._core.finding import Finding, Location
from prefix_snapshot._rules.catalog import RULES
from prefix_snapshot._store.records import Store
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

    def enforced(self, findings: list[Finding], store: Store) -> list[Finding]:
        """Applies `--prefix-strict`, but not to the rules that are newer than the store."""
        if not self.settings.strict:
            return findings
        return [
            found if store.awaits_upgrade and RULES[found.rule].since_format > 1 else replace(found, severity="error")
            for found in findings
        ]

    def call_location(self, file: str, line: int) -> Location | None:
        relative = self.sources.relative(Path(file))
        return Location(relative, line, holds_text=False) if relative else None


def fixture_name(owner: str) -> str | None:
    _, is_fixture, rest = owner.partition(FIXTURE)
    return rest.partition(">")[0] if is_fixture else None
