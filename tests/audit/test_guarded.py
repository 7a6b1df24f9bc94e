"""`audit --snapshots`: whether what runs is what was tested."""

import json
import shutil
from pathlib import Path

import pytest

from tests.audit.logs import HEALTHY, START, line, saved
from tests.plugin.conftest import suite  # noqa: F401
from tests.plugin.suite import EDITED, ONE_TEST
from tests.reviewing import prose

FROZEN = Path(__file__).parents[1] / "frozen/format-1"


@pytest.fixture
def store(suite):  # noqa: F811
    """Its folder, and the request that the test sent."""
    suite.record(ONE_TEST, "--prefix-trace=sent.jsonl")
    return suite.store, json.loads((suite.path / "sent.jsonl").read_text().split("\n")[0])["request"]


def test_prefixes_are_named_and_an_unguarded_one_has_its_diff(store, audit):
    folder, body = store
    edited = body | {"system": [body["system"][0] | {"text": EDITED.strip()}]}
    lines = [line(0, body=body), line(9, body=body), line(20, body=edited), line(30, system=prose(1, 1500))]
    report = audit(lines, "--snapshots", folder).report
    [name] = [path.stem for path in folder.glob("prefixes/*")]
    rows = [(each["name"], each["stored"], each["nearest"]) for each in report["prefixes"]]
    assert (report["guarded"], rows) == (0.5, [(name, True, None), (None, False, name), (None, False, None)])
    assert any(each.startswith("+ Rule 44: double-check") for each in report["prefixes"][1]["diff"])

    output = audit(lines, "--snapshots", folder, format="text").output
    assert f"differs from {name}" in output
    assert "tests guard the prefix of 50.0% of the requests (1 of 3 prefixes)" in output


def test_a_store_of_format_1_guards_what_it_recorded(audit):
    for path in Path(shutil.copytree(FROZEN / "snapshots", "store")).rglob("*.frozen"):
        path.rename(path.with_suffix(".prefixsnap"))
    shutil.copy(FROZEN / "pytest.ini", ".")
    lines = [json.loads(each) | {"time": START} for each in (FROZEN / "requests.jsonl").read_bytes().splitlines()]
    prefixes = audit(lines, "--snapshots", "store").report["prefixes"]
    assert sum(each["stored"] for each in prefixes) >= 10


def test_a_folder_that_is_no_store_is_refused(audit):
    result = audit(saved(HEALTHY), "--snapshots", ".")
    assert (result.status, "holds no snapshots" in result.error) == (2, True)
