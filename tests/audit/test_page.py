"""The HTML page, in headless Chromium."""

import json
from itertools import pairwise
from pathlib import Path

import pytest

from benchmarks.production import write_log
from prefix_snapshot._cli import main
from tests.audit.logs import line, saved
from tests.browser import inspected
from tests.reviewing import POLICY

MARKUP = '</style><img src=x onerror=alert(1)>" onmouseover="x'


@pytest.fixture(scope="module")
def seen(tmp_path_factory, production):
    folder = tmp_path_factory.mktemp("audits")
    logs = {name: folder / f"{name}.jsonl" for name in ("healthy", "week", "awkward")} | {"broken": production[0]}
    write_log(logs["healthy"], 300, healthy=True)
    write_log(logs["week"], 840, per_hour=5)
    saved([line(0), line(60, 2, system=f"{MARKUP}\n{POLICY}")], logs["awkward"])
    for name, log in logs.items():
        assert main(["audit", str(log), f"--report={folder / name}.html", f"--report={folder / name}.json"]) == 0
    pages = inspected(Path(__file__).with_name("inspect.html"), folder)
    return {name: page | {"report": json.loads((folder / f"{name}.json").read_bytes())} for name, page in pages.items()}


def test_the_pages(seen):
    """One test, so that one worker starts the browser."""
    healthy, broken, week, awkward = map(seen.get, ("healthy", "broken", "week", "awkward"))
    assert (healthy["headline"][:19], healthy["causes"], healthy["deploys"]) == ("No cache loss found", [], [])

    names, widths = zip(*broken["causes"], strict=True)
    assert [*names] == [each["cause"] for each in broken["report"]["causes"]]
    assert [*widths] == sorted(widths, reverse=True)
    assert broken["deploys"] == [pytest.approx(0.5, abs=0.1)]
    assert "Offer a voucher when a parcel is late." in broken["added"]

    assert len(week["read"]) <= 180
    assert week["labels"][0][0] == "Mar 03"
    for page in healthy, broken, week:
        rates = [each["hit_rate"]["observed"] for each in page["report"]["timeline"]]
        assert page["read"] == pytest.approx(rates, abs=0.01)
        assert all(one[2] < other[1] for one, other in pairwise(page["labels"]))

    assert awkward["added"] == [MARKUP]
    assert [(page["active"], page["overflow"]) for page in seen.values()] == [(0, 0)] * 4
