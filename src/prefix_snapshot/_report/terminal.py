"""A run's report as plain text. Unless it is verbose, the text is cut to about a screen."""

from collections.abc import Iterable

from prefix_snapshot._report import summary, text
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Report
from prefix_snapshot._report.ranking import CauseFindings, allot_sections
from prefix_snapshot._report.totals import group_declared_changes
from prefix_snapshot._text import pluralize

_MAX_DECLARED_CHANGES = 5


def render(report: Report, verbose: bool = False) -> str:
    closing_paragraph = "\n".join(summary.format_closing_lines(report))
    return "\n\n".join([*format_paragraphs(report, verbose, "-v"), closing_paragraph])


def format_paragraphs(report: Report, verbose: bool, flag: str) -> list[str]:
    """Return paragraphs on the findings, then on the declared changes. `flag` is the option that sets `verbose`."""
    findings = [*map(_format_in_full, report.list_causes())] if verbose else _format_abridged(report, flag)
    changes = [(cause, group.declarations) for group in group_declared_changes(report) for cause in group.causes]
    declared = []
    shown_changes = changes if verbose else changes[:_MAX_DECLARED_CHANGES]
    for cause, declarations in shown_changes:
        reasons = text.truncate_lines([f"reason: {declaration.reason}" for declaration in declarations], "reasons")
        declared.append(_format_paragraph(f"declared {text.describe(cause)}", [*text.list_evidence(cause), *reasons]))
    if rest := len(changes) - len(declared):
        declared.append(f"and {pluralize(rest, 'more declared change')}: {flag} shows all")
    return findings + declared


def format_failure(cause: CauseFindings) -> str:
    """Return the full text with which a test fails."""
    return _format_paragraph(f"{cause[0].rule}: {text.describe(cause)}", text.explain(cause))


def _format_in_full(cause: CauseFindings) -> str:
    return _format_paragraph(
        f"{cause[0].severity} {cause[0].rule}: {text.describe(cause)}", text.explain_with_sources(cause)
    )


def _format_abridged(report: Report, flag: str) -> list[str]:
    """Return paragraphs for the main causes, and single lines for lesser ones. Adjacent lines share a paragraph."""
    paragraphs: list[str] = []
    lines: list[str] = []
    sections = [*allot_sections(report.findings)]
    for section in sections:
        if section.in_full and lines:
            paragraphs.append(_escape_and_join(lines))
            lines = []
        paragraphs += map(_format_in_full, section.in_full)
        lines += [f"{cause[0].severity} {cause[0].rule}: {text.describe_briefly(cause)}" for cause in section.in_brief]
        if section.omitted:
            lines.append(f"  {text.describe_omitted(section)}")
    if any(section.in_brief for section in sections):
        paragraphs.append(_escape_and_join([*lines, f"{flag} shows every finding in full"]))
    return paragraphs


def _format_paragraph(heading: str, lines: Iterable[str]) -> str:
    return _escape_and_join([heading, *(f"  {line}" for line in lines)])


def _escape_and_join(lines: Iterable[str]) -> str:
    return "\n".join(map(escape_for_log, lines))
