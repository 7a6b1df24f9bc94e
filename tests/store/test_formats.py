"""A store of each released format opens whole, and shows no drift."""

import pytest

from prefix_snapshot._core.store_format import STORE_FORMAT
from prefix_snapshot._store.folder import StoreFolder
from tests.plugin.suite import PRUNE, UPDATE
from tests.store.frozen import FROZEN, thaw


@pytest.mark.parametrize("name", sorted(path.name for path in FROZEN.iterdir()))
def test_an_upgrade_is_no_drift(suite, name):
    thaw(name, suite)
    stored, names, declarations = suite.files(), suite.names(), StoreFolder(suite.store).read().declarations
    assert declarations

    checked = suite.run()
    assert checked.ret == 0
    assert f"verified {len(names)} of {len(names)} stored prefixes" in checked.output
    assert suite.files() == stored
    suite.record(None, PRUNE)

    assert set(names) <= set(suite.names())
    assert StoreFolder(suite.store).read().declarations == declarations
    assert (suite.files() == stored) == (name == f"format-{STORE_FORMAT}")
    assert suite.run(UPDATE).output.count("no change to snapshots") == 1
