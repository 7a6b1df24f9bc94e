import re
from pathlib import Path

import pytest

from prefix_snapshot._core.finding import Excerpt
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._report import html
from prefix_snapshot._report.chart import build_source_charts
from prefix_snapshot._report.files import write_report
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Report
from tests.browser import inspected
from tests.report.samples import AWKWARD, ROW, drift, full_report, report_full_of, shared_drift, warning


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """What inspect.html saw in headless Chromium."""
    folder = tmp_path_factory.mktemp("pages")
    broken = full_report()
    broken.findings = [drift(request=2, severity="warning")]
    turns = [ROW._replace(request=turn, predicted=Usage(100 * turn, 100, 5)) for turn in range(1, 201)]
    pages = {
        "broken": broken,
        "long": Report(requests=turns),
        "awkward": report_full_of(" ".join(AWKWARD).replace("\n", "")),
        "plain": report_full_of("plain"),
    }
    for name, report in pages.items():
        write_report(report, folder / f"{name}.html")
    return inspected(Path(__file__).with_name("inspect.html"), folder)


def test_bars_are_drawn_to_scale(seen):
    assert seen["verdict"] == "Passed, with 1 declared invalidation"
    assert seen["bars"] == [
        {"predicted": {"write": 90, "uncached": 10}, "observed": {}, "breakpoints": [90], "flags": []},
        {
            "predicted": {"read": 90, "write": 5, "uncached": 5},
            "observed": {"read": 80, "write": 10, "uncached": 10},
            "breakpoints": [90],
            "flags": ["snapshot-drift"],
        },
    ]


def test_the_diff_is_one_click_from_the_bar(seen):
    assert (seen["diffShownAtFirst"], seen["diffShownAfterClick"]) == (False, True)
    assert seen["marked"] == ["need", "want"]


def test_the_page_follows_the_colour_scheme(seen):
    light, dark = (int(re.search(r"\d+", colour)[0]) for colour in seen["backgrounds"])
    assert dark < 64 < 192 < light


def test_long_text_does_not_widen_a_narrow_page(seen):
    assert seen["narrowOverflow"] == 0


def test_200_turns_fit_on_a_screen(seen):
    assert seen["longBars"] == 200
    assert 200 < seen["longHeight"] < 900


def test_foreign_text_adds_no_element_or_attribute(seen):
    assert seen["awkwardElements"] == seen["plainElements"]
    assert seen["awkwardNote"] == escape_for_log(" ".join(AWKWARD).replace("\n", ""))


def test_the_page_loads_nothing(seen):
    assert seen["external"] == 0
    assert not re.search(r"url\(|@import|https?:", html.render(full_report()))


def test_an_empty_report_has_no_empty_sections():
    page = html.render(Report())
    assert "<h1>Passed</h1>" in page
    assert "<h2>" not in page


def test_a_removed_block_has_one_side():
    page = html.render(Report([drift(excerpt=Excerpt("gone", None))]))
    assert "<del>gone</del>" in page
    assert "<ins>" not in page


def test_a_shared_cause_is_drawn_once():
    findings = shared_drift(200)
    page = html.render(Report(findings, [ROW._replace(source=finding.source) for finding in findings]))
    assert page.count("<del>") == 1
    assert page.count('href="#cause-1"') == 200


def test_sources_with_errors_come_first_and_conversations_stay_apart():
    rows = [ROW._replace(source=source) for source in ("healthy", "warned", "failed")]
    rows += [ROW._replace(source="failed", request=2 + at, conversation=each) for at, each in enumerate([2, 3, 1])]
    report = Report([warning(source="warned"), drift(source="failed", request=4)], rows)
    charts = build_source_charts(rows, report.list_causes())
    assert [chart.source for chart in charts] == ["failed", "warned", "healthy"]
    assert [[(bar.row.request, len(bar.flags)) for bar in each.bars] for each in charts[0].conversations] == [
        [(1, 0), (4, 1)],
        [(2, 0), (3, 0)],
    ]
    assert [each.number for each in charts[0].conversations] == [1, None]
