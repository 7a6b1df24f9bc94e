"""Findings, requests and reports for the tests of every format."""

import sys
from dataclasses import replace

import pytest

from prefix_snapshot._core.finding import Excerpt, Finding, Location
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._report.model import BreakpointMark, Invalidation, Report, RequestRow, StoredPrefix

HAS_PRICES = sys.version_info >= (3, 11)
needs_prices = pytest.mark.skipif(not HAS_PRICES, reason="genai-prices needs Python 3.11")
TEST = "tests/test_shop.py::test_refund"
DRIFT = Finding(
    "snapshot-drift",
    "error",
    "shop (claude-sonnet-4-6)",
    source=TEST,
    path="system[0]",
    line=12,
    column=9,
    excerpt=Excerpt("Refunds need a receipt.", "Refunds want a receipt."),
    fix='If this is intended:\n  pytest --prefix-snapshot-update --prefix-reason "why"',
    provider="anthropic",
    model="claude-sonnet-4-6",
    kept=("tools",),
    lost=("system", "messages"),
    estimated_tokens_kept=912,
    estimated_tokens_lost=2345,
    location=Location("prompts/shop.md", 12, holds_text=True),
    group="shop",
)
ROW = RequestRow(
    TEST, 1, 1, "anthropic", "claude-sonnet-4-6", Usage(0, 900, 100), None, (BreakpointMark("system[0]", 900, "5m"),)
)

# Each tries to become markup, a link, a mention, a new line or a runner's command in one of the formats.
AWKWARD = [
    '</title></style><script>document.title="ran"</script><img src=x onerror=alert(1)>',
    '" onmouseover="x" \' {{ 7 * 7 }} &amp;',
    "@someone #12 [link](https://example.invalid) www.example.invalid ![i](x) <b>bold</b> **bold**",
    "a | b \\| c \\",
    "` `` ``` " + "`" * 300 + " <b>bold</b>",
    "```",
    "x\n```\n<b>bold</b>\n# heading",
    "::error::made up",
    "x\n  ::stop-commands::token\r::warning::made up",
    "##[error]made up ###[group] ##vso[task.complete] ##teamcity[message]",
    "\x1b[2J\x07\x00\x7f\x85\u2028\u202e\ufeff",
    "lone \ud800 surrogate",
    "100%0A, a:b",
]


def drift(**changes):
    return replace(DRIFT, **changes)


def warning(**changes):
    return replace(Finding("below-minimum", "warning", "the prefix is too short", source=TEST), **changes)


def shared_drift(tests):
    return [drift(source=f"{TEST}[{number}]") for number in range(tests)]


def full_report():
    return Report(
        findings=[warning(request=1), drift(request=2)],
        requests=[ROW, ROW._replace(request=2, predicted=Usage(900, 50, 50), observed=Usage(800, 100, 100))],
        invalidations=[Invalidation("new refund policy", ("shop",), "2026-03-01")],
        prefixes=[StoredPrefix("shop", "0a1b", True), StoredPrefix("triage", "2c3d", False)],
        notes=["the limits of house-model are not known"],
    )


def report_full_of(content):
    """A report with the same text in every field that a prompt, a test or a user can fill."""
    finding = drift(
        message=content,
        source=content,
        request=1,
        path=content,
        excerpt=Excerpt(content, f"and {content}"),
        fix=content,
        model=content,
        location=Location(content, 1, holds_text=True),
    )
    row = ROW._replace(source=content, model=content, breakpoints=(BreakpointMark(content, 900, content),))
    return Report(
        findings=[finding],
        requests=[row],
        invalidations=[Invalidation(content, (content,), content)],
        prefixes=[StoredPrefix(content, "0a1b", True)],
        notes=[content],
    )
