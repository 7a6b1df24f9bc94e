"""Markdown for a pull request or a job summary.

GitHub finds mentions and links even in backslash-escaped text, but not in code. So all text that is not ours is code.
"""

import re

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._report import text
from prefix_snapshot._report.figures import hit_rate
from prefix_snapshot._report.inert import inert
from prefix_snapshot._report.model import Invalidation, Report
from prefix_snapshot._report.totals import ModelTotals, by_model, merged_invalidations
from prefix_snapshot._text import counted

# Five sections of this size fit in a pull request comment, which holds 65,536 characters.
_SECTION_BYTES = 12_000
_LINE_CHARACTERS = 500
_MODEL_TABLE = [
    "| Provider | Model | Requests | Predicted hit rate | Observed hit rate |",
    "|---|---|--:|--:|--:|",
]


def render(report: Report) -> str:
    causes = report.causes()
    facts = [text.tally(report), text.traffic(report), text.verification(report)]
    sections = [
        f"## prefix-snapshot report: {text.verdict(report)}",
        "\n".join(f"- {fact}" for fact in facts if fact),
        _section("Errors", [_cause(cause) for cause in causes if cause[0].severity == "error"]),
        _section("Declared invalidations", [_declaration(declared) for declared in merged_invalidations(report)]),
        _section("Warnings", [_cause(cause) for cause in causes if cause[0].severity == "warning"]),
        _section("Hit rate by model", [_model_row(totals) for totals in by_model(report)], head=_MODEL_TABLE),
        _section("Coverage", [_fenced(text.coverage(report), "text")] if report.coverage else []),
        _section("Notes", [f"- {_code(note)}" for note in text.limits(report)]),
    ]
    return "\n\n".join(filter(None, sections))


def _section(title: str, entries: list[str], head: list[str] | None = None) -> str:
    if not entries:
        return ""
    shown, room = [], _SECTION_BYTES
    for entry in entries:
        room -= len(entry.encode()) + 1
        if room < 0:
            break
        shown.append(entry)
    if rest := len(entries) - len(shown):
        shown.append(f"\n{counted(rest, 'more is', 'more are')} in the HTML and JSON reports.")
    return "\n".join([f"### {title}\n", *(head or []), *shown]).rstrip()


def _cause(cause: list[Finding]) -> str:
    lines = [f"**{_code(cause[0].rule)}** {_code(text.description(cause))}\n"]
    if body := text.body(cause):
        lines.append(_fenced(body, "diff"))
    return "\n".join(lines)


def _fenced(lines: list[str], language: str) -> str:
    # Only backticks at the start of a line can close the fence.
    content = (re.sub(r"\A( *)`(?=``)", r"\1\\u{60}", _line(line)) for line in lines)
    return "\n".join([f"```{language}", *content, "```\n"])


def _declaration(declared: Invalidation) -> str:
    subjects = ", ".join(text.bounded([_code(subject) for subject in declared.subjects]))
    when = f"on {_code(declared.date)} for" if declared.date else "in"
    return f"- {_code(declared.reason)}" + (f", declared {when} {subjects}" if subjects else "")


def _model_row(totals: ModelTotals) -> str:
    # A bar ends a cell even inside code.
    names = [_code(name.replace("|", r"\u{7c}")) for name in (totals.provider, totals.model)]
    return f"| {' | '.join([*names, f'{totals.requests:,}', hit_rate(totals.predicted), hit_rate(totals.observed)])} |"


def _code(content: str) -> str:
    # A longer delimiter would not do: GitHub's parser limits its length.
    content = re.sub("`(?=`)", r"\\u{60}", _line(content))
    return f"`` {content} ``" if "`" in content else f"`{content or ' '}`"


def _line(content: str) -> str:
    content = inert(content[: _LINE_CHARACTERS + 1])
    return content if len(content) <= _LINE_CHARACTERS else content[:_LINE_CHARACTERS] + "…"
