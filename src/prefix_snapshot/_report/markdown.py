"""A run's report as Markdown, for a pull request or a job summary.

GitHub finds mentions and links even in backslash-escaped text, but not in code. So all text that comes from a prompt, a
test or a user is formatted as code.
"""

import re
from collections.abc import Sequence
from itertools import accumulate

from prefix_snapshot._report import summary, text
from prefix_snapshot._report.change_cost import PrefixCost, format_change, format_monthly
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Invalidation, Report
from prefix_snapshot._report.number_formats import format_estimated_dollars, format_hit_rate
from prefix_snapshot._report.ranking import CauseFindings, RuleSection, allot_sections
from prefix_snapshot._report.totals import DeclaredChanges, ModelTotals, group_declared_changes, total_by_model
from prefix_snapshot._text import pluralize

# A pull request comment holds 65,536 characters: two sections of the first size, and six of the second.
_MAX_SECTION_BYTES, _MAX_MINOR_SECTION_BYTES = 20_000, 4_000
_MAX_BLOCK_BYTES = 3_000
# A code block that is too long still keeps this number of lines at its end.
_KEPT_LAST_LINES = 8
# Reserved beside each reason for a line that says what was left out.
_OMISSION_NOTE_BYTES = 60
_MAX_REASONS = 10
_MAX_LINE_LENGTH = 500
_COST_TABLE_HEAD = ["| Prefix | A conversation | Once | A month |", "|---|--:|--:|--:|"]
_MODEL_TABLE_HEAD = [
    "| Provider | Model | Requests | Predicted hit rate | Observed hit rate |",
    "|---|---|--:|--:|--:|",
]


def render(report: Report) -> str:
    facts = [summary.describe_change_cost(report), summary.describe_counts(report)]
    facts += [summary.describe_traffic(report), summary.describe_verification(report)]
    costs = sorted(report.cost.prefixes if report.cost else (), key=lambda row: -abs(row.per_month or row.change))
    errors = [_format_cause(cause) for cause in report.list_causes() if cause[0].severity == "error"]
    declarations = _format_declarations(group_declared_changes(report))
    warnings = [entry for section in allot_sections(report.findings) for entry in _format_warnings(section)]
    model_rows = [_format_model_row(totals) for totals in total_by_model(report)]
    coverage = [format_code_block(summary.describe_coverage(report), "text")] if report.coverage else []
    sections = [
        f"## prefix-snapshot report: {summary.describe_verdict(report)}",
        "\n".join(f"- {fact}" for fact in facts if fact),
        _format_section("Errors", errors, _MAX_SECTION_BYTES),
        _format_section("Declared invalidations", declarations, _MAX_SECTION_BYTES),
        _format_section("Other changes", [f"- {format_code(change)}" for change in report.other_changes]),
        _format_section("Cost by prefix", [*map(_format_cost_row, costs)] if costs[1:] else [], head=_COST_TABLE_HEAD),
        _format_section("Warnings", warnings),
        _format_section("Hit rate by model", model_rows, head=_MODEL_TABLE_HEAD),
        _format_section("Coverage", coverage),
        _format_section("Notes", [f"- {format_code(note)}" for note in summary.list_caveats(report)]),
    ]
    return "\n\n".join(filter(None, sections))


def _format_section(
    title: str, entries: list[str], room: int = _MAX_MINOR_SECTION_BYTES, head: Sequence[str] = ()
) -> str:
    """Return a heading and the entries that fit in `room` bytes, or "" if there are no entries."""
    if not entries:
        return ""
    shown = []
    for entry in entries:
        if (size := len(entry.encode()) + 1) <= room:
            shown.append(entry)
            room -= size
    if rest := len(entries) - len(shown):
        shown.append(f"\n{pluralize(rest, 'more is', 'more are')} in the HTML and JSON reports.")
    return "\n".join([f"### {title}\n", *head, *shown]).rstrip()


def _format_cause(cause: CauseFindings) -> str:
    lines = [f"**{format_code(cause[0].rule)}** {format_code(text.describe(cause))}\n"]
    if body := text.explain_with_sources(cause):
        lines.append(format_code_block(body, "diff"))
    return "\n".join(lines)


def _format_warnings(section: RuleSection) -> list[str]:
    """Return the entries for one rule's warnings. A section of errors has none."""
    first = (section.in_full + section.in_brief)[0][0]
    if first.severity == "error":
        return []
    entries = [_format_cause(cause) for cause in section.in_full]
    bullets = [
        f"- **{format_code(first.rule)}** {format_code(text.describe_briefly(cause))}" for cause in section.in_brief
    ]
    if section.omitted:
        bullets.append(f"- {text.describe_omitted(section)}")
    if bullets:
        entries.append("\n".join(bullets) + "\n")
    return entries


def format_code_block(lines: list[str], language: str) -> str:
    """Return a fenced code block. A long block loses its middle, because its end has the price and the next step."""
    # Only backticks at the start of a line can close the fence.
    content = [re.sub(r"\A( *)`(?=``)", r"\1\\u{60}", _escape_and_shorten(line)) for line in lines]
    head, tail = content[:-_KEPT_LAST_LINES], content[-_KEPT_LAST_LINES:]
    sizes = accumulate(len(line.encode()) + 1 for line in head)
    fitting = sum(size <= _MAX_BLOCK_BYTES for size in sizes)
    gap = [f"… {pluralize(len(head) - fitting, 'line')} left out"] if head[fitting:] else []
    return "\n".join([f"```{language}", *head[:fitting], *gap, *tail, "```\n"])


def _format_declarations(groups: list[DeclaredChanges]) -> list[str]:
    """Return an entry for each group of declared changes. When room is short, reasons are kept and diffs left out."""
    reasons = [[*map(_format_declaration, group.declarations[:_MAX_REASONS])] for group in groups]
    room = _MAX_SECTION_BYTES - sum(len(line.encode()) + _OMISSION_NOTE_BYTES for lines in reasons for line in lines)
    for lines, (declarations, causes) in zip(reasons, groups, strict=True):
        if rest := declarations[_MAX_REASONS:]:
            lines.append(f"- and {pluralize(len(rest), 'more reason')}")
        for shown, cause in enumerate(causes):
            block = format_code_block([text.describe(cause), *text.list_evidence(cause)], "diff")
            if (size := len(block.encode()) + 2) > room:
                lines.append(
                    f"  ({pluralize(len(causes) - shown, 'more diff is', 'more diffs are')} in the HTML report)"
                )
                break
            lines.append(f"\n{block}")
            room -= size
    return ["\n".join(lines) for lines in reasons]


def _format_declaration(declared: Invalidation) -> str:
    subjects = ", ".join(text.truncate_lines([format_code(subject) for subject in declared.subjects]))
    when = f"on {format_code(declared.date)} for" if declared.date else "in"
    return f"- {format_code(declared.reason)}" + (f", declared {when} {subjects}" if subjects else "")


def _format_model_row(totals: ModelTotals) -> str:
    figures = f"{totals.requests:,}", format_hit_rate(totals.predicted), format_hit_rate(totals.observed)
    return _format_row([totals.provider, totals.model], figures)


def _format_cost_row(row: PrefixCost) -> str:
    change = format_change(row.change) + (", loses caching" if row.loses_caching else "")
    once = format_estimated_dollars(row.once) if row.once else ""
    return _format_row([row.name], [change, once, format_monthly(row.per_month)])


def _format_row(names: Sequence[str], figures: Sequence[str]) -> str:
    # A vertical bar ends a table cell even inside code.
    cells = [*(format_code(name.replace("|", r"\u{7c}")) for name in names), *figures]
    return f"| {' | '.join(cells)} |"


def format_code(content: str) -> str:
    """Return the text as an inline code span."""
    # Runs of backticks are escaped. A longer delimiter would not do, because GitHub's parser limits its length.
    content = re.sub("`(?=`)", r"\\u{60}", _escape_and_shorten(content))
    return f"`` {content} ``" if "`" in content else f"`{content or ' '}`"


def _escape_and_shorten(content: str) -> str:
    content = escape_for_log(content[: _MAX_LINE_LENGTH + 1])
    return content if len(content) <= _MAX_LINE_LENGTH else content[:_MAX_LINE_LENGTH] + "…"
