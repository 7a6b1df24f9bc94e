"""A store of each released format opens whole, and shows no drift."""

import shutil
from pathlib import Path

import pytest

from prefix_snapshot._store.folder import Folder
from tests.plugin.suite import PRUNE, UPDATE


@pytest.mark.parametrize("frozen", sorted((Path(__file__).parents[1] / "frozen").iterdir()), ids=lambda path: path.name)
def test_an_upgrade_is_no_drift(suite, frozen):
    shutil.copytree(frozen, suite.path, dirs_exist_ok=True)
    # They have another suffix here, or the gate would take them for this project's own store.
    for path in [*suite.store.rglob("*.frozen")]:
        path.rename(path.with_suffix(".prefixsnap"))
    stored, prefixes = suite.files(), len(suite.names())

    assert f"verified {prefixes} of {prefixes} stored prefixes" in suite.passes().output
    assert suite.files() == stored
    names = suite.names()
    suite.passes(UPDATE, PRUNE)

    assert set(names) <= set(suite.names())
    assert [each.reason for each in Folder(suite.store).read().declarations.values()] == ['Add a tab — "on purpose"']
