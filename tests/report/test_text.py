import re
from itertools import product

import pytest

from prefix_snapshot._core.finding import Excerpt, Location
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._report import summary, terminal, text
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Invalidation, Report
from prefix_snapshot._report.number_formats import format_estimated_dollars, format_estimated_tokens, format_hit_rate
from prefix_snapshot._text import escape_invisible
from tests.report.samples import AWKWARD, ROW, TEST, drift, full_report, report_full_of, shared_drift, warning


def test_headline_names_the_place_as_far_as_it_is_known():
    assert text.format_headline(warning()) == "below-minimum: the prefix is too short"
    assert text.format_headline(drift()) == "snapshot-drift: shop (claude-sonnet-4-6), at system[0], line 12, column 9"
    assert text.format_headline(warning(request=3, path="tools[1]")).endswith("short, at request 3, tools[1]")


def test_details_of_a_shared_cause():
    assert terminal.format_failure(shared_drift(212)).split("\n") == [
        "snapshot-drift: shop (claude-sonnet-4-6), shared by 212 tests",
        "  system[0], line 12, column 9    prompts/shop.md:12",
        "  - Refunds need a receipt.",
        "  + Refunds want a receipt.",
        "  kept: tools (~910 tokens)   lost: system, messages (~2,300 tokens, written once more)",
        "  If this is intended:",
        '    pytest --prefix-snapshot-update --prefix-reason "why"',
    ]


def test_details_leave_out_what_is_not_known():
    assert terminal.format_failure([warning()]) == "below-minimum: the prefix is too short"


@pytest.mark.parametrize(
    ("changes", "line"),
    [
        ({"location": Location("app.py", 7, False)}, "system[0], line 12, column 9    called from app.py:7"),
        ({"request": 2, "occurrences": 40, "path": None, "line": None, "column": None, "location": None},
         "request 2 and 39 later ones"),
        ({"kept": (), "estimated_tokens_kept": 0, "recurring": True, "estimated_dollars_lost": 0.00809},
         "kept: nothing   lost: system, messages (~2,300 tokens, ~$0.0081, on every call)"),
        ({"kept": ("tools", "system")},
         "kept: tools, start of system (~910 tokens)   "
         "lost: rest of system, messages (~2,300 tokens, written once more)"),
        ({"kept": (), "lost": ()}, "kept: ~910 tokens   lost: ~2,300 tokens, written once more"),
        ({"kept": (), "lost": (), "estimated_tokens_kept": 0}, "lost: ~2,300 tokens, written once more"),
        ({"cause": "clock"}, "likely cause: a date or time that changes"),
    ],
)  # fmt: skip
def test_lines_of_the_details(changes, line):
    assert f"  {line}" in terminal.format_failure([drift(**changes)]).split("\n")


def test_a_missing_block_has_no_line_and_an_empty_one_has():
    assert text.format_diff(drift(excerpt=Excerpt(None, "new"))) == ["+ new"]
    assert text.format_diff(drift(excerpt=Excerpt("old", ""))) == ["- old", "+ "]


def test_without_an_excerpt_no_prompt_text_is_shown():
    assert "receipt" not in terminal.render(Report([drift(excerpt=None, needles=("receipt",))]))


def test_a_cause_counts_sources_and_not_findings():
    assert "shared by" not in terminal.format_failure([drift(), drift(request=2)])
    assert "shared by 2 traces" in terminal.format_failure([drift(source="a.jsonl"), drift(source="b.jsonl")])


def test_a_cause_lists_a_few_of_its_sources():
    lines = text.explain_with_sources(shared_drift(500))
    assert lines[-3:] == [f"in {TEST}[0]", f"in {TEST}[1]", "and 498 more tests"]


def test_summary_ends_with_the_verified_prefixes():
    assert summary.format_closing_lines(full_report()) == [
        "2 requests, hit rate 45% predicted, 80% observed (usage from 1 of them); 1 error, 1 warning",
        "declared: new refund policy (shop, 2026-03-01)",
        "note: the limits of house-model are not known",
        "verified 1 of 2 stored prefixes",
    ]


@pytest.mark.parametrize(
    ("report", "lines"),
    [
        (Report(), ["0 requests; 0 errors, 0 warnings"]),
        (
            Report(prefixes=[]),
            ["0 requests; 0 errors, 0 warnings", "verified 0 of 0 stored prefixes: nothing is guarded"],
        ),
        (Report(requests=[ROW]), ["1 request, hit rate 0% predicted; 0 errors, 0 warnings"]),
        (
            Report(requests=[ROW._replace(observed=Usage(1, 1, 0))]),
            ["1 request, hit rate 0% predicted, 50% observed; 0 errors, 0 warnings"],
        ),
    ],
)
def test_summary_of_small_runs(report, lines):
    assert summary.format_closing_lines(report) == lines


def test_summary_stays_short():
    same = [Invalidation("compaction", (f"{TEST}[{number}]",)) for number in range(300)]
    distinct = [Invalidation(f"reason {number}", ()) for number in range(300)]
    lines = summary.format_closing_lines(Report(invalidations=same + distinct, notes=["a note"] * 300))
    assert lines[1] == f"declared: compaction ({TEST}[0], {TEST}[1], and 298 more)"
    assert lines[-2:] == ["and 296 more declarations", "note: a note"]


def test_render_puts_errors_first_and_prints_a_cause_once():
    output = terminal.render(Report([warning(), *shared_drift(3)]))
    assert re.findall(r"^(?:error|warning) \S+", output, re.M) == ["error snapshot-drift:", "warning below-minimum:"]
    assert output.endswith("3 errors, 1 warning, from 2 causes")


@pytest.mark.parametrize("content", AWKWARD, ids=range(len(AWKWARD)))
def test_no_line_acts_on_a_terminal_or_runner(content):
    report = report_full_of(content)
    output = "\n".join(
        [terminal.render(report), terminal.format_failure(report.findings), text.format_headline(report.findings[0])]
    )
    for line in output.split("\n"):
        assert line.isprintable()
        assert not line.lstrip().startswith("::")
        assert not re.search(r"##(vso|teamcity)?\[", line)


def test_text_is_spelled_out_only_once():
    for content in map("".join, product(["#", "[", ":", " ", "\n", "\\", "u{"], repeat=4)):
        assert escape_for_log(escape_for_log(content)) == escape_for_log(content)


def test_ordinary_and_spelled_text_is_unchanged():
    for line in [TEST, "## Rules [draft]", "返金は 30 日以内", escape_invisible("tab\t and blank "), r"C:\users"]:
        assert escape_for_log(line) == line


def test_figures():
    assert [format_estimated_tokens(count) for count in (1, 57, 996, 123_456)] == [
        "~1 token",
        "~57 tokens",
        "~1,000 tokens",
        "~120,000 tokens",
    ]
    assert [format_estimated_dollars(amount) for amount in (0.00001, 0.0123, 1234.5)] == [
        "under $0.0001",
        "~$0.0123",
        "~$1,234.50",
    ]
    assert [format_hit_rate(usage) for usage in (Usage(), Usage(9999, 0, 1), Usage(5))] == ["n/a", "99%", "100%"]
