"""The ids under which the store keeps tests and fixtures."""

import inspect
from pathlib import Path
from typing import Any

import pytest

from prefix_snapshot._suite.owners import FIXTURE_SEPARATOR
from prefix_snapshot._suite.project import Project

_ID = pytest.StashKey[str]()


def id_of(project: Project, node: pytest.Item | pytest.Collector) -> str:
    """Return a node's id in the store.

    It is remembered, because xdist's `loadgroup` adds to a node id after collection.
    """
    if _ID not in node.stash:
        node.stash[_ID] = project.make_portable_id(project.settings.id_prefix + node.nodeid)
    return node.stash[_ID]


def id_of_fixture(project: Project, definition: pytest.FixtureDef[Any], request: pytest.FixtureRequest) -> str:
    """Return a fixture's id in the store, which is the same whichever test happens to need the fixture first."""
    if definition.scope in ("module", "class"):
        scope = id_of(project, request.node)
    else:
        code = getattr(inspect.unwrap(definition.func), "__code__", None)
        scope = (code and project.sources.relative(Path(code.co_filename))) or ""
    case = f"[{getattr(request, 'param_index', 0)}]" if hasattr(request, "param") else ""
    return f"{scope}{FIXTURE_SEPARATOR}{definition.argname}>{case}"
