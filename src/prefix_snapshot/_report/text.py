"""The wording of findings: what changed, where, and what it costs. Every format shows these lines, or parts of them.

A *cause* is a list of findings with one origin, and its first finding stands for the rest. A *tier* is one of the parts
of a prompt that a provider caches in order: tools, system or messages.
"""

from collections.abc import Iterable, Sequence

from prefix_snapshot._core.finding import Edit, Finding, Location
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.number_formats import format_estimated_dollars, format_estimated_tokens
from prefix_snapshot._report.ranking import CauseFindings, RuleSection
from prefix_snapshot._report.totals import list_sources
from prefix_snapshot._text import pluralize

_DEFAULT_MAX_LINES = 5
_MAX_SOURCES = 2
_LIKELY_CAUSES = {
    "clock": "a date or time that changes",
    "id": "an id that is generated anew",
    "path": "a file path that differs between runs",
    "order": "the same content in another order",
    "machine": "a fact of the machine that the code runs on",
    "whitespace": "a change in whitespace only",
    "line-ends": "other line ends (CRLF against LF)",
    "unicode": "the same letters in another Unicode normal form",
    "truncation": "content that was cut short or removed",
}


def format_headline(finding: Finding) -> str:
    """Return one escaped line with the finding's rule, message and position."""
    place = format_position(finding)
    return escape_for_log(f"{finding.rule}: {finding.message}" + (f", at {place}" if place else ""))


def describe_briefly(cause: CauseFindings) -> str:
    """Return one line with the cause's message, cost and place."""
    finding, names = cause[0], list_sources(cause)
    place = format_location(finding.location) or (_join_present(names[0], format_position(finding)) if names else "")
    notes = "; ".join(filter(None, [_format_cost(finding), place]))
    return f"{describe(cause)} ({notes})" if notes else describe(cause)


def describe_omitted(section: RuleSection) -> str:
    """Return the line that counts the causes of a rule for which there was no room."""
    names = list_sources([finding for cause in section.omitted for finding in cause])
    where = f" in {pluralize(len(names), _name_source_kind(names))}" if names else ""
    return f"and {len(section.omitted):,} more of this rule{where}" if section.omitted else ""


def describe(cause: CauseFindings) -> str:
    """Return the cause's message, with the number of prefixes and tests that share it."""
    message, names, prefixes = cause[0].message, list_sources(cause), _index_by_prefix(cause)
    if len(prefixes) > 1:
        message = f"{len(prefixes):,} prefixes: {message.partition(': ')[2]}"
    return f"{message}, shared by {pluralize(len(names), _name_source_kind(names))}" if len(names) > 1 else message


def explain_with_sources(cause: CauseFindings) -> list[str]:
    """Return the lines that explain a cause, followed by the tests or traces in which it was seen."""
    names = list_sources(cause)
    return [
        *explain(cause),
        *truncate_lines([f"in {name}" for name in names], f"{_name_source_kind(names)}s", _MAX_SOURCES),
    ]


def explain(cause: CauseFindings) -> list[str]:
    """Return the lines of evidence for a cause, followed by the fix."""
    return [*list_evidence(cause), *filter(None, cause[0].fix.split("\n"))]


def list_evidence(cause: CauseFindings) -> list[str]:
    """Return the lines that show a cause's place, diff, loss and likely origin."""
    finding = cause[0]
    lines = ["    ".join(filter(None, list_places(finding))), *format_diff(finding), "   ".join(describe_loss(finding))]
    return [line for line in (*lines, *describe_shared_edit(cause), describe_likely_cause(finding)) if line]


def list_places(finding: Finding) -> list[str]:
    """Return the place in the request and the place in the source, or nothing if the finding's edits give their own."""
    return [] if finding.edits else [format_position(finding), format_location(finding.location)]


def describe_shared_edit(cause: CauseFindings) -> list[str]:
    """Return lines that name the prefixes which one edit changed, and their total loss. Empty for a single prefix."""
    prefixes = _index_by_prefix(cause)
    if len(prefixes) < 2:
        return []
    dollars = [finding.estimated_dollars_lost or 0 for finding in prefixes.values()]
    tokens = sum(finding.estimated_tokens_lost for finding in prefixes.values())
    size = format_estimated_tokens(tokens) if tokens else ""
    price = format_estimated_dollars(sum(dollars)) if all(dollars) else ""
    total = _join_present(size, price)
    first, *others = prefixes
    shown = f"shown for {first}; also in {_join_present(*truncate_lines(others, limit=3))}"
    return [shown, f"lost in the {len(prefixes):,} prefixes together: {total}"] if total else [shown]


def _index_by_prefix(cause: CauseFindings) -> dict[str, Finding]:
    """Return the first finding for each prefix, by the prefix's name."""
    first_findings: dict[str, Finding] = {}
    for finding in cause:
        if finding.prefix:
            first_findings.setdefault(finding.prefix, finding)
    return first_findings


def format_position(finding: Finding) -> str:
    """Return the place in the request, such as "request 2, system[0], line 12, column 9"."""
    request = finding.request and f"request {finding.request}"
    if request and finding.occurrences > 1:
        request += f" and {pluralize(finding.occurrences - 1, 'later one')}"
    return _join_present(
        request, finding.path, finding.line and f"line {finding.line}", finding.column and f"column {finding.column}"
    )


def format_location(location: Location | None) -> str:
    """Return the line of source that holds the text, or else the line that made the call."""
    if location is None:
        return ""
    file, line, holds_text = location
    return f"{file}:{line}" if holds_text else f"called from {file}:{line}"


def format_diff(finding: Finding) -> list[str]:
    """Return the finding's diff: its edits if it has any, or else its excerpt as "-" and "+" lines."""
    if not finding.edits:
        sides = zip("-+", finding.excerpt or (), strict=False)
        return [f"{sign} {side}" for sign, side in sides if side is not None]
    first, *others = finding.edits
    has_location = any(edit.location for edit in finding.edits)
    return format_edits([first if has_location else first._replace(location=finding.location), *others])


def format_edits(edits: Iterable[Edit]) -> list[str]:
    """Return a heading and the diff lines for each edit."""
    lines = []
    for edit in edits:
        heading = f"{edit.what}: {edit.names}" if edit.names else edit.what
        lines += ["    ".join(filter(None, [heading, format_location(edit.location)])), *edit.diff]
    return lines


def describe_loss(finding: Finding) -> list[str]:
    """Return what is still read from the cache and what is not. Empty if the finding costs nothing."""
    if not (finding.lost or finding.estimated_tokens_lost):
        return []
    cost = _format_cost(finding) or _describe_frequency(finding)
    kept_tiers = [f"start of {tier}" if tier in finding.lost else tier for tier in finding.kept]
    lost_tiers = [f"rest of {tier}" if tier in finding.kept else tier for tier in finding.lost]
    kept_size = format_estimated_tokens(finding.estimated_tokens_kept) if finding.estimated_tokens_kept else ""
    kept_text = _format_tiers(kept_tiers, kept_size)
    lost_line = f"lost: {_format_tiers(lost_tiers, cost)}"
    # A finding that names no tier says nothing about the rest of the prompt.
    return [f"kept: {kept_text or 'nothing'}", lost_line] if kept_text or finding.lost else [lost_line]


def describe_likely_cause(finding: Finding) -> str:
    return f"likely cause: {_LIKELY_CAUSES.get(finding.cause, finding.cause)}" if finding.cause else ""


def truncate_lines(lines: Sequence[str], plural: str = "", limit: int = _DEFAULT_MAX_LINES) -> list[str]:
    """Return the first `limit` lines and "and N more". A single extra line is kept, since it takes the same room."""
    rest = len(lines) - limit
    return [*lines[:limit], f"and {rest:,} more {plural}".rstrip()] if rest > 1 else list(lines)


def _format_tiers(names: Sequence[str], size: str) -> str:
    return f"{', '.join(names)} ({size})" if names and size else ", ".join(names) or size


def _format_cost(finding: Finding) -> str:
    tokens, dollars = finding.estimated_tokens_lost, finding.estimated_dollars_lost
    if not tokens:
        return ""
    price = format_estimated_dollars(dollars) if dollars else ""
    return _join_present(format_estimated_tokens(tokens), price, _describe_frequency(finding))


def _describe_frequency(finding: Finding) -> str:
    if finding.period:
        return f"once per {finding.period}"
    return "on every call" if finding.recurring else "written once more"


def _name_source_kind(names: list[str]) -> str:
    return "test" if any("::" in name for name in names) else "trace"


def _join_present(*parts: str | float | None) -> str:
    """Return the parts joined by commas, leaving out those that are empty, zero or None."""
    return ", ".join(str(part) for part in parts if part)
