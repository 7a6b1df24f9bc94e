"""The user's project as one process of a run sees it: its settings, its files and its surroundings."""

import re
from collections.abc import Collection, Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from prefix_snapshot._analysis.config import apply_severities
from prefix_snapshot._analysis.engine import AnalysisContext
from prefix_snapshot._core.finding import Finding, Location
from prefix_snapshot._prefix.local_values import LocalValueFinder, put_placeholders
from prefix_snapshot._prefix.prefix import LocalValue
from prefix_snapshot._prefix.surroundings import PATH_KINDS, Surroundings
from prefix_snapshot._store.contents import require_intact
from prefix_snapshot._store.folder import StoreFolder
from prefix_snapshot._store.records import Store
from prefix_snapshot._suite.product_text import ProductText
from prefix_snapshot._suite.project_files import ProjectFiles
from prefix_snapshot._suite.settings import Settings
from prefix_snapshot._suite.spelling import SpellingChecker
from prefix_snapshot._text.credentials import hide_api_keys
from prefix_snapshot._text.secrets import hide_secrets, use_project


class Project:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        use_project(settings.root)
        self.sources = ProjectFiles(settings.root, {settings.store_folder, *settings.reports}, settings.config.children)
        self.spelling = SpellingChecker(settings.root, self.sources)
        self._local_values = LocalValueFinder(Surroundings(settings.root, settings.pytest_folder), self.spelling.check)
        self.product_text = ProductText(self.sources)
        self.context = AnalysisContext(
            settings.config, self.sources.contains, self._local_values, self.product_text.keep_spelled_out
        )

    def make_portable_id(self, test: str) -> str:
        """Return a test's id without credentials, and with a placeholder for a path or a date among its parameters."""
        function, bracket, parameters = hide_api_keys(test).partition("[")
        parameters = hide_secrets(parameters)
        candidates = self._local_values.list_candidates(parameters) if parameters else []
        values = [value for value in candidates if value.kind in (*PATH_KINDS, "date")]
        values = [value for value in values if not self._is_typed_in_test(parameters, value)]
        return function + bracket + put_placeholders(parameters, values)

    def _is_typed_in_test(self, parameters: str, value: LocalValue) -> bool:
        whole_path = re.split(r"[\]\s-]", parameters[value.end :])[0]
        literal = parameters[value.start : value.end] + whole_path
        return any("test" in self.sources.list_roles(quote + literal) for quote in "\"'")

    def open_store(self) -> Store:
        """Return the store at the start of a run. Only an update with a reason may start from a damaged one."""
        settings, folder = self.settings, StoreFolder(self.settings.store_folder)
        with folder.locked() if settings.update or settings.prune else nullcontext():
            store = self.read_store(folder)
        if not (settings.update and settings.reason):
            require_intact(store.damaged, folder.location)
        return store

    def read_store(self, folder: StoreFolder) -> Store:
        """Return the store.

        An older record's id has its paths written out, and gets the placeholders of today's ids.
        """
        store = folder.read()
        renamed = {test: self.make_portable_id(test) for test in store.older_tests}
        store.tests = {renamed.get(test, test): record for test, record in store.tests.items()}
        store.older_tests = set(renamed.values())
        return store

    def apply_severities(self, findings: Iterable[Finding], ignored: Collection[str] = ()) -> list[Finding]:
        return apply_severities(findings, self.settings.config, ignored)

    def apply_strict(self, findings: list[Finding]) -> list[Finding]:
        """Return the findings as errors under `--prefix-strict`, and otherwise as they are."""
        return [replace(finding, severity="error") for finding in findings] if self.settings.strict else findings

    def call_location(self, file: str, line: int) -> Location | None:
        relative = self.sources.relative(Path(file))
        return Location(relative, line, holds_text=False) if relative else None
