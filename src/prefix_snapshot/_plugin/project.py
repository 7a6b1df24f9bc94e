"""The user's project as one process of a run sees it: its settings, its files and its ids."""

import inspect
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import pytest

from prefix_snapshot._cache.prefix import Recipe
from prefix_snapshot._cache.static import Boundaries
from prefix_snapshot._credentials import without_keys
from prefix_snapshot._finding import Finding, Location
from prefix_snapshot._plugin.settings import read_settings
from prefix_snapshot._plugin.sources import Sources
from prefix_snapshot._rules.review import Criteria

TEARDOWN = " <teardown>"
_FIXTURE = "::<fixture "
_ID = pytest.StashKey[str]()


class Project:
    def __init__(self, config: pytest.Config) -> None:
        self.settings = settings = read_settings(config)
        self.sources = Sources(settings.root, {settings.folder, *settings.reports})
        boundaries, recipe = Boundaries(settings.boundaries), Recipe(settings.masks)
        self.criteria = Criteria(boundaries, recipe, settings.dynamic_budget, self.sources.hold)
        self.id_prefix = "".join(f"{part}/" for part in config.rootpath.relative_to(settings.root).parts)

    def id_of(self, node: pytest.Item | pytest.Collector) -> str:
        """The first answer stands, since xdist's `loadgroup` adds to a node id after collection."""
        if _ID not in node.stash:
            node.stash[_ID] = without_keys(self.id_prefix + node.nodeid)
        return node.stash[_ID]

    def id_of_fixture(self, definition: pytest.FixtureDef[Any], request: pytest.FixtureRequest) -> str:
        """The same whichever test happens to need the fixture first."""
        if definition.scope in ("module", "class"):
            scope = self.id_of(request.node)
        else:
            code = getattr(inspect.unwrap(definition.func), "__code__", None)
            scope = (code and self.sources.relative(Path(code.co_filename))) or ""
        case = f"[{getattr(request, 'param_index', 0)}]" if hasattr(request, "param") else ""
        return f"{scope}{_FIXTURE}{definition.argname}>{case}"

    def graded(self, findings: Iterable[Finding], ignored: Collection[str] = ()) -> list[Finding]:
        """Applies `prefix_rules` and a marker's `ignore`."""
        counting = []
        for found in findings:
            severity = self.settings.severities.get(found.rule, found.severity)
            if severity != "off" and found.rule not in ignored:
                found.severity = "error" if severity == "error" else "warning"
                counting.append(found)
        return counting

    def enforced(self, findings: list[Finding]) -> list[Finding]:
        """Applies `--prefix-strict`."""
        for found in findings if self.settings.strict else ():
            found.severity = "error"
        return findings

    def call_location(self, file: str, line: int) -> Location | None:
        relative = self.sources.relative(Path(file))
        return Location(relative, line, holds_text=False) if relative else None


def fixture_name(owner: str) -> str | None:
    _, is_fixture, rest = owner.partition(_FIXTURE)
    return rest.partition(">")[0] if is_fixture else None
