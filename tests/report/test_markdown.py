import pytest
from markdown_it import MarkdownIt

from prefix_snapshot._report import markdown
from prefix_snapshot._report.model import Invalidation, Report
from tests.report.samples import AWKWARD, ROW, TEST, drift, full_report, report_full_of, shared_drift, warning


def outside_code(report):
    """The document as a parser reads it, without the content of code."""
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown.render(report))
    tokens = [token for block in blocks for token in block.children or [block]]
    return [token.content if token.type == "text" else token.type for token in tokens]


@pytest.mark.parametrize(
    ("report", "verdict"),
    [
        (full_report(), "failed"),
        (Report([warning()]), "passed"),
        (Report(invalidations=[Invalidation("why", ())]), "passed, with 1 declared invalidation"),
    ],
)
def test_the_verdict_comes_first(report, verdict):
    assert markdown.render(report).startswith(f"## prefix-snapshot report: {verdict}\n")


def test_a_reviewer_sees_the_diff_the_reason_and_the_hit_rate():
    report = full_report()
    report.invalidations.append(Invalidation("compaction", (TEST,)))
    lines = markdown.render(report).split("\n")
    assert {
        "- verified 1 of 2 stored prefixes",
        "- Refunds need a receipt.",
        "+ Refunds want a receipt.",
        "- `new refund policy`, declared on `2026-03-01` for `shop`",
        f"- `compaction`, declared in `{TEST}`",
        "| `anthropic` | `claude-sonnet-4-6` | 2 | 45% | 80% |",
    } <= set(lines)
    assert lines.index("### Errors") < lines.index("### Declared invalidations") < lines.index("### Warnings")


def test_a_shared_cause_is_shown_once():
    output = markdown.render(Report(shared_drift(500)))
    assert output.count("Refunds need") == 1
    assert "shared by 500 tests" in output


def test_a_finding_with_nothing_more_to_say_has_no_empty_block():
    assert "fence" not in outside_code(Report([warning(source="")]))


@pytest.mark.parametrize("content", AWKWARD, ids=range(len(AWKWARD)))
def test_foreign_text_never_leaves_code(content):
    assert outside_code(report_full_of(content)) == outside_code(report_full_of("plain"))


@pytest.mark.parametrize("filler", ["x", "界" * 600], ids=["many", "long"])
def test_any_report_fits_in_a_pull_request_comment(filler):
    names = [f"{number:020}{filler}" for number in range(400 if filler == "x" else 12)]
    report = Report(
        findings=[kind(message=name, group=name) for name in names for kind in (drift, warning)],
        requests=[ROW._replace(model=name) for name in names],
        invalidations=[Invalidation(name, (TEST,)) for name in names],
        notes=[f"a note about {name}" for name in names],
    )
    output = markdown.render(report)
    assert len(output.encode()) < 65_536
    assert "more are in the HTML and JSON reports." in output
    assert outside_code(report).count("heading_open") == 6
