"""From a store that the release of format 1 wrote, whose hashes differ in format 2, to the gate."""

import shutil

import pytest

from prefix_snapshot._prefix.prefix import text_digest
from prefix_snapshot._store.folder import StoreFolder
from tests.plugin.suite import PRUNE, REASON, UPDATE
from tests.store.frozen import thaw
from tests.store.repository import gate, start_repository

NAMES = {"shop-handbook", "shop-handbook-lead-in", "shop-stock"}
SECRET = "NotReal0a1B2c3a1B2c3"
NOTICE = "not checked yet: 3 requests"


@pytest.fixture
def shop(suite, monkeypatch):
    thaw("format-1-rehashed", suite)
    start_repository(suite, monkeypatch)
    return suite


def edit_test(shop, old, new):
    file = shop.path / "test_shop.py"
    file.write_text(file.read_text().replace(old, new))


def test_newly_captured_requests_give_one_notice_and_fail_nothing(shop, monkeypatch):
    monkeypatch.setenv("SUMMARY", f"Work in {shop.path}.")

    output = shop.passes("--prefix-strict").output

    assert output.count(NOTICE) == 1
    assert "pytest --prefix-snapshot-update" in output


def test_an_update_migrates_with_no_reason_and_keeps_the_names(shop):
    assert "migrated 3 records to format 2" in shop.record().output

    assert set(shop.names()) > NAMES
    assert len(shop.names("invalidations")) == 1
    assert SECRET.encode() not in b"".join(shop.files().values())
    assert NOTICE not in shop.passes().output
    assert gate() == 0


def test_the_migration_guards_what_is_newly_captured(shop, monkeypatch):
    shop.record()
    monkeypatch.setenv("SUMMARY", "Sum the case up in two lines.")
    shop.fails("snapshot-drift", UPDATE)


@pytest.mark.parametrize("first", ["Boots", "handbook", "summary"])
def test_a_migration_can_be_made_in_parts(shop, first):
    shop.record(None, "-k", first)
    shop.passes("--prefix-strict")
    assert gate() == 0

    shop.record()

    assert set(shop.names()) > NAMES
    assert len(shop.names()) == len(NAMES) + 1
    assert gate() == 0


@pytest.mark.parametrize("variable", ["STOCK", "PREFACE"])
def test_an_edit_in_the_same_update_needs_its_reason(shop, monkeypatch, variable):
    monkeypatch.setenv(variable, "Quite another text.\n")
    stored = shop.files()

    checked = shop.fails("snapshot-drift")
    assert "Quite another" in checked.output
    assert SECRET not in checked.output
    shop.fails("snapshot-drift", UPDATE)
    assert shop.files() == stored

    shop.record(None, REASON)
    assert set(shop.names()) > NAMES
    shop.passes()
    assert gate() == 0
    next(path for path in (shop.store / "invalidations").iterdir() if "On purpose" in path.read_text()).unlink()
    assert gate() == 1


def test_a_partial_edit_is_finished_across_the_formats_with_one_reason(shop, monkeypatch):
    shop.record(None, "-k", "Boots")
    edit_test(shop, "Check the stock first.", "Count the stock.")
    shop.record(None, REASON, "-k", "Boots")
    shop.record()

    assert len(shop.names("invalidations")) == 2
    assert gate() == 0


def test_the_gate_follows_a_migration_and_then_an_edit(shop, monkeypatch):
    shop.record()
    monkeypatch.setenv("STOCK", "Count the stock.")
    shop.record(None, REASON)
    assert gate() == 0


def test_the_gate_follows_an_old_declaration_and_then_the_migration(shop, monkeypatch):
    head = StoreFolder(shop.store).read()
    [declaration] = head.declarations.values()
    [(_, old, new)] = declaration.changes
    prefix = shop.store / "prefixes" / "shop-stock.prefixsnap"
    text = prefix.read_text().replace(new, old).replace("Check the stock first.", "Look at the stock.")
    prefix.write_text(text.replace("1d3de7d1f5893768", text_digest("Look at the stock.")))
    shutil.rmtree(shop.store / "invalidations")
    assert not StoreFolder(shop.store).read().damaged
    start_repository(shop, monkeypatch)
    thaw("format-1-rehashed", shop)

    shop.record()

    assert gate() == 0


def test_a_migration_does_not_cover_an_edit_that_was_recorded_anew(shop, monkeypatch):
    shop.record()
    monkeypatch.setenv("STOCK", "Count the stock.")
    for folder in "prefixes", "tests":
        shutil.rmtree(shop.store / folder)
    shop.record()
    assert gate() == 1


def test_a_test_renamed_before_the_migration_needs_no_reason(shop):
    edit_test(shop, "def test_stock", "def test_shelves")
    shop.record()
    assert shop.run().findings == {("snapshot-unused", "warning")}
    shop.record(None, PRUNE)
    shop.passes()
    assert gate() == 0


def test_a_skipped_test_keeps_its_record_and_holds_nothing_else_back(shop):
    edit_test(shop, "def test_handbook():\n", "def test_handbook():\n    'SKIP' in os.environ and pytest.skip()\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SKIP", "1")
        shop.record()
    assert StoreFolder(shop.store).read().earlier == {"test_shop.py::test_handbook"}
    shop.passes()

    edit_test(shop, "def test_summary", "def test_new():\n    summarise()\n\ndef test_summary")
    shop.fails("snapshot-missing")


def test_a_new_rule_fails_a_strict_run_only_after_the_migration(shop):
    body = "{'model': 'claude-sonnet-4-6', 'messages': [{'role': 'user', 'content': 'Hi'}]}"
    send = f"    httpx2.post('https://llm.invalid/v1/messages', json={body}, verify=False)\n"
    edit_test(
        shop, "def test_summary():\n", f"@pytest.mark.usefixtures('prefix_provider')\ndef test_summary():\n{send}"
    )
    shop.configure("prefix_rules = snapshot-missing=off")

    before = shop.run("--prefix-strict")
    assert (before.ret, before.findings) == (0, {("request-rejected", "warning")})
    shop.record()
    shop.fails("request-rejected", "--prefix-strict")


def test_an_explicit_snapshot_of_format_1_is_checked_by_its_own_recipe(suite):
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
