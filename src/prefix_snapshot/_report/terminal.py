"""A report as plain text, cut to about a screen."""

from collections.abc import Iterable

from prefix_snapshot._report import summary, text
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Report
from prefix_snapshot._report.ranking import Cause, shares
from prefix_snapshot._report.totals import declared_changes
from prefix_snapshot._text import pluralize

_DECLARED_IN_FULL = 5


def render(report: Report, verbose: bool = False) -> str:
    return "\n\n".join([*paragraphs(report, verbose, "-v"), "\n".join(summary.lines(report))])


def paragraphs(report: Report, verbose: bool, flag: str) -> list[str]:
    """The findings, and then the changes that were declared. `flag` is the option that sets `verbose`."""
    found = [*map(_in_full, report.causes())] if verbose else _abridged(report, flag)
    changes = [(cause, group.declarations) for group in declared_changes(report) for cause in group.causes]
    declared = []
    for cause, declarations in changes if verbose else changes[:_DECLARED_IN_FULL]:
        reasons = text.truncate_lines([f"reason: {each.reason}" for each in declarations], "reasons")
        declared.append(_paragraph(f"declared {text.description(cause)}", [*text.account(cause), *reasons]))
    if rest := len(changes) - len(declared):
        declared.append(f"and {pluralize(rest, 'more declared change')}: {flag} shows all")
    return found + declared


def details(cause: Cause) -> str:
    """The full text of a test's failure."""
    return _paragraph(f"{cause[0].rule}: {text.description(cause)}", text.explanation(cause))


def _in_full(cause: Cause) -> str:
    return _paragraph(f"{cause[0].severity} {cause[0].rule}: {text.description(cause)}", text.body(cause))


def _abridged(report: Report, flag: str) -> list[str]:
    """Causes in brief that follow each other share a paragraph."""
    found: list[str] = []
    lines: list[str] = []
    rules = [*shares(report.findings)]
    for share in rules:
        if share.in_full and lines:
            found.append(_inert(lines))
            lines = []
        found += map(_in_full, share.in_full)
        lines += [f"{cause[0].severity} {cause[0].rule}: {text.in_brief(cause)}" for cause in share.in_brief]
        lines += [f"  {text.the_rest(share)}"] if share.counted else []
    if any(share.in_brief for share in rules):
        found.append(_inert([*lines, f"{flag} shows every finding in full"]))
    return found


def _paragraph(heading: str, lines: Iterable[str]) -> str:
    return _inert([heading, *(f"  {line}" for line in lines)])


def _inert(lines: Iterable[str]) -> str:
    return "\n".join(map(escape_for_log, lines))
