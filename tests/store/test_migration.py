"""Stores that earlier releases wrote open whole, pass, and migrate with no reason. A real edit still needs one."""

import json
import shutil

import pytest

from prefix_snapshot._store.folder import StoreFolder
from tests.plugin.suite import PRUNE, REASON, UPDATE
from tests.store.frozen import FROZEN, thaw
from tests.store.repository import gate, start_repository

STORES = sorted(path.name for path in FROZEN.iterdir() if path.name != "format-1-rehashed")
SECRET = "NotReal0a1B2c3a1B2c3"


@pytest.fixture(params=["format-1-local", "format-2-local", "format-1-local-no-text", "format-2-local-no-text"])
def local(request, suite, monkeypatch):
    """Its prompts, a turn and a test's id hold the home folder of the recording machine, written out."""
    thaw(request.param, suite)
    monkeypatch.setenv("HOME", "/home/recorder")
    start_repository(suite, monkeypatch)
    return suite


@pytest.fixture
def shop(suite, monkeypatch):
    """Format 1 hashed a credential in its tool, and did not capture the calls to its mock."""
    thaw("format-1-rehashed", suite)
    start_repository(suite, monkeypatch)
    return suite


def edit_test(suite, name, old, new):
    file = suite.path / name
    file.write_text(file.read_text().replace(old, new))


def read(suite):
    return StoreFolder(suite.store).read()


@pytest.mark.parametrize("name", STORES)
def test_a_store_opens_whole_passes_and_migrates_with_no_reason(suite, monkeypatch, name):
    thaw(name, suite)
    monkeypatch.setenv("HOME", "/home/recorder")
    start_repository(suite, monkeypatch)
    stored, names, before = suite.files(), suite.names(), read(suite)
    assert sorted(before.names.values()) == names
    assert sorted(before.declarations) == suite.names("invalidations") != []

    checked = suite.run()
    assert checked.ret == 0
    assert f"verified {len(names)} of {len(names)} stored prefixes" in checked.output
    assert suite.files() == stored
    suite.record(None, PRUNE)

    after = read(suite)
    assert (suite.names(), after.older_tests, len(after.tests)) == (names, set(), len(before.tests))
    assert [declaration[:2] for declaration in after.declarations.values()] == [
        declaration[:2] for declaration in before.declarations.values()
    ]
    assert {change.new for declaration in after.declarations.values() for change in declaration.changes} <= {
        *after.prefixes
    }
    assert all(b" format 3\n" in content for path, content in suite.files().items() if "invalidations" not in path)
    assert gate() == 0
    assert "no change to snapshots" in suite.run(UPDATE).output


def test_a_migrated_store_passes_in_another_home(local, monkeypatch):
    local.record()
    assert b"/home/recorder" not in b"".join(local.files().values())
    monkeypatch.setenv("HOME", "/home/someone-else")
    assert local.run().ret == 0


@pytest.mark.parametrize("first", ["notes", "search"])
def test_a_migration_can_be_made_in_parts(local, monkeypatch, first):
    names = local.names()
    local.record(None, "-k", first)
    assert (local.run().ret, gate()) == (0, 0)

    local.record()

    monkeypatch.setenv("HOME", "/home/someone-else")
    assert (local.names(), local.run().ret, gate()) == (names, 0, 0)


def test_an_edit_during_the_upgrade_needs_its_reason(local):
    edit_test(local, "test_local.py", "Keep notes in", "Store notes in")
    stored = local.files()

    checked = local.fails("snapshot-drift")
    assert "the upgrade may be the cause" in checked.output
    assert not any(finding["recurring"] for finding in checked.report["findings"])
    local.fails("snapshot-drift", UPDATE)
    assert local.files() == stored

    local.record(None, REASON)
    assert gate() == 0
    next(path for path in (local.store / "invalidations").iterdir() if "On purpose" in path.read_text()).unlink()
    assert gate() == 1


def test_the_gate_follows_a_migration_and_then_an_edit(local):
    local.record()
    edit_test(local, "test_local.py", "Keep notes in", "Store notes in")
    local.record(None, REASON)
    assert gate() == 0


def test_a_migration_does_not_cover_an_edit_that_was_recorded_anew(local):
    local.record()
    edit_test(local, "test_local.py", "Keep notes in", "Store notes in")
    for folder in "prefixes", "texts", "tests":
        shutil.rmtree(local.store / folder)
    local.record()
    assert gate() == 1


def test_what_this_release_guards_beyond_format_1_is_missing_or_drift(shop):
    """Format 1 also ended a lead-in at its first date."""
    assert shop.run().findings == {("snapshot-missing", "error"), ("snapshot-drift", "error")}
    shop.record(None, "--prefix-reason=Upgrade")
    shop.passes()
    assert gate() == 0


def test_a_credential_that_format_1_stored_is_shown_nowhere_and_leaves_the_store(shop, monkeypatch):
    assert SECRET.encode() in b"".join(shop.files().values())
    monkeypatch.setenv("STOCK", "Count the stock.")
    assert SECRET not in shop.fails("snapshot-drift").output
    shop.record(None, REASON)
    assert SECRET.encode() not in b"".join(shop.files().values())


def test_an_older_text_that_was_edited_by_hand_is_refused(shop):
    edit_test(shop, "snapshots/prefixes/shop-stock.prefixsnap", "Check the stock", "Count the stock")
    assert "edited by hand" in shop.run().output


def test_web_tools_of_format_1_become_a_setting(suite):
    thaw("format-1-web-tools", suite)
    [prefix] = read(suite).prefixes.values()
    assert [entry.markers for entry in prefix.blocks] == [("5m",), ("5m",)]
    assert json.loads(prefix.settings["tools (web search and fetch)"].text)["name"] == "web_search"


def test_an_explicit_snapshot_of_format_1_still_matches(suite):
    tool = {"type": "mcp", "server_url": f"https://mcp.invalid/s/{SECRET}/mcp"}
    suite.write(
        "from prefix_snapshot import PrefixExtension\ndef test_one(snapshot):\n"
        f"    request = {{'model': KNOBS.get('model', 'gpt-5.4'), 'tools': [{tool}], 'input': 'Hi'}}\n"
        "    assert request == snapshot(extension_class=PrefixExtension)"
    )
    file = suite.path / "__snapshots__" / "test_app" / "test_one.prefix"
    file.parent.mkdir(parents=True)
    file.write_text(
        "# pytest-prefix-snapshot format 1\n"
        '{"kind": "static", "model": "gpt-5.4", "hash": "4aa5325682ea1664"}\n'
        '{"part": "tool", "hash": "f2712c1bc077ecd4"}\n'
        f'| {{\n|   "server_url": "{tool["server_url"]}",\n|   "type": "mcp"\n| }}\n'
    )
    suite.passes("--no-prefix-snapshot")
    suite.knobs(model="gpt-5.2")
    suite.run("--no-prefix-snapshot").assert_outcomes(failed=1)
