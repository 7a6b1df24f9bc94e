"""Markdown for a pull request or a job summary.

GitHub finds mentions and links even in backslash-escaped text, but not in code. So all text that is not ours is code.
"""

import re
from collections.abc import Sequence
from itertools import accumulate

from prefix_snapshot._report import summary, text
from prefix_snapshot._report.figures import hit_rate
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Invalidation, Report
from prefix_snapshot._report.ranking import Cause, Share, shares
from prefix_snapshot._report.totals import Declared, ModelTotals, by_model, declared_changes
from prefix_snapshot._text import pluralize

# A pull request comment holds 65,536 characters: two sections of the first size, and four of the second.
_SECTION_BYTES, _MINOR_SECTION_BYTES = 20_000, 6_000
_BLOCK_BYTES = 4_000
_LAST_LINES = 8
_GAP_BYTES = 60
_REASONS = 10
_LINE_CHARACTERS = 500
_MODEL_TABLE = [
    "| Provider | Model | Requests | Predicted hit rate | Observed hit rate |",
    "|---|---|--:|--:|--:|",
]


def render(report: Report) -> str:
    rules = [*shares(report.findings)]
    facts = [summary.tally(report), summary.traffic(report), summary.verification(report)]
    sections = [
        f"## prefix-snapshot report: {summary.verdict(report)}",
        "\n".join(f"- {fact}" for fact in facts if fact),
        _section(
            "Errors", [_cause(cause) for cause in report.causes() if cause[0].severity == "error"], _SECTION_BYTES
        ),
        _section("Declared invalidations", _declarations(declared_changes(report)), _SECTION_BYTES),
        _section("Warnings", [entry for share in rules for entry in _warnings(share)]),
        _section("Hit rate by model", [_model_row(totals) for totals in by_model(report)], head=_MODEL_TABLE),
        _section("Coverage", [fenced(summary.coverage(report), "text")] if report.coverage else []),
        _section("Notes", [f"- {code(note)}" for note in summary.limits(report)]),
    ]
    return "\n\n".join(filter(None, sections))


def _section(title: str, entries: list[str], room: int = _MINOR_SECTION_BYTES, head: Sequence[str] = ()) -> str:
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


def _cause(cause: Cause) -> str:
    lines = [f"**{code(cause[0].rule)}** {code(text.description(cause))}\n"]
    if body := text.body(cause):
        lines.append(fenced(body, "diff"))
    return "\n".join(lines)


def _warnings(share: Share) -> list[str]:
    first = (share.in_full + share.in_brief)[0][0]
    if first.severity == "error":
        return []
    lines = [f"- **{code(first.rule)}** {code(text.in_brief(cause))}" for cause in share.in_brief]
    lines += [f"- {text.the_rest(share)}"] if share.counted else []
    return [*map(_cause, share.in_full), *(["\n".join(lines) + "\n"] if lines else [])]


def fenced(lines: list[str], language: str) -> str:
    """A long block gives up its middle, since its end has the price and the next step."""
    # Only backticks at the start of a line can close the fence.
    content = [re.sub(r"\A( *)`(?=``)", r"\1\\u{60}", _line(line)) for line in lines]
    head, tail = content[:-_LAST_LINES], content[-_LAST_LINES:]
    sizes = accumulate(len(line.encode()) + 1 for line in head)
    fitting = sum(size <= _BLOCK_BYTES for size in sizes)
    gap = [f"… {pluralize(len(head) - fitting, 'line')} left out"] if head[fitting:] else []
    return "\n".join([f"```{language}", *head[:fitting], *gap, *tail, "```\n"])


def _declarations(groups: list[Declared]) -> list[str]:
    """Reasons go before diffs when room is short."""
    reasons = [[*map(_declaration, group.declarations[:_REASONS])] for group in groups]
    room = _SECTION_BYTES - sum(len(line.encode()) + _GAP_BYTES for lines in reasons for line in lines)
    for lines, (declarations, causes) in zip(reasons, groups, strict=True):
        if rest := declarations[_REASONS:]:
            lines.append(f"- and {pluralize(len(rest), 'more reason')}")
        for shown, cause in enumerate(causes):
            block = fenced([text.description(cause), *text.account(cause)], "diff")
            if (size := len(block.encode()) + 2) > room:
                lines.append(
                    f"  ({pluralize(len(causes) - shown, 'more diff is', 'more diffs are')} in the HTML report)"
                )
                break
            lines.append(f"\n{block}")
            room -= size
    return ["\n".join(lines) for lines in reasons]


def _declaration(declared: Invalidation) -> str:
    subjects = ", ".join(text.truncate_lines([code(subject) for subject in declared.subjects]))
    when = f"on {code(declared.date)} for" if declared.date else "in"
    return f"- {code(declared.reason)}" + (f", declared {when} {subjects}" if subjects else "")


def _model_row(totals: ModelTotals) -> str:
    # A bar ends a cell even inside code.
    names = [code(name.replace("|", r"\u{7c}")) for name in (totals.provider, totals.model)]
    return f"| {' | '.join([*names, f'{totals.requests:,}', hit_rate(totals.predicted), hit_rate(totals.observed)])} |"


def code(content: str) -> str:
    # A longer delimiter would not do: GitHub's parser limits its length.
    content = re.sub("`(?=`)", r"\\u{60}", _line(content))
    return f"`` {content} ``" if "`" in content else f"`{content or ' '}`"


def _line(content: str) -> str:
    content = escape_for_log(content[: _LINE_CHARACTERS + 1])
    return content if len(content) <= _LINE_CHARACTERS else content[:_LINE_CHARACTERS] + "…"
