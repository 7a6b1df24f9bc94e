"""The words for a cause: what changed, where, and what it costs. Every format shows these lines, or their parts."""

from collections.abc import Iterable, Sequence

from prefix_snapshot._core.finding import Edit, Finding, Location
from prefix_snapshot._report.figures import about_dollars, about_tokens
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.ranking import Cause, Share
from prefix_snapshot._report.totals import sources
from prefix_snapshot._text import pluralize

_LISTED = 5
_SOURCES = 2
_LIKELY_CAUSES = {
    "clock": "a date or time that changes",
    "id": "an id that is generated anew",
    "path": "a file path that differs between runs",
    "order": "the same content in another order",
    "whitespace": "a change in whitespace only",
    "truncation": "content that was cut short or removed",
}


def headline(finding: Finding) -> str:
    place = position(finding)
    return escape_for_log(f"{finding.rule}: {finding.message}" + (f", at {place}" if place else ""))


def in_brief(cause: Cause) -> str:
    """One line."""
    finding, names = cause[0], sources(cause)
    place = origin(finding.location) or (_joined(names[0], position(finding)) if names else "")
    notes = "; ".join(filter(None, [_price(finding), place]))
    return f"{description(cause)} ({notes})" if notes else description(cause)


def the_rest(share: Share) -> str:
    names = sources([finding for cause in share.counted for finding in cause])
    where = f" in {pluralize(len(names), _kind(names))}" if names else ""
    return f"and {len(share.counted):,} more of this rule{where}" if share.counted else ""


def description(cause: Cause) -> str:
    message, names, prefixes = cause[0].message, sources(cause), _by_prefix(cause)
    if len(prefixes) > 1:
        message = f"{len(prefixes):,} prefixes: {message.partition(': ')[2]}"
    return f"{message}, shared by {pluralize(len(names), _kind(names))}" if len(names) > 1 else message


def body(cause: Cause) -> list[str]:
    """The explanation of a cause and where it was seen."""
    names = sources(cause)
    return [*explanation(cause), *truncate_lines([f"in {name}" for name in names], f"{_kind(names)}s", _SOURCES)]


def explanation(cause: Cause) -> list[str]:
    return [*account(cause), *filter(None, cause[0].fix.split("\n"))]


def account(cause: Cause) -> list[str]:
    finding = cause[0]
    lines = ["    ".join(filter(None, where(finding))), *excerpt_lines(finding), "   ".join(loss(finding))]
    return [line for line in (*lines, *reach(cause), likely_cause(finding)) if line]


def where(finding: Finding) -> list[str]:
    """The place in the request and in the source, unless the edits give their own."""
    return [] if finding.edits else [position(finding), origin(finding.location)]


def reach(cause: Cause) -> list[str]:
    """For an edit to several prefixes: which they are, and the loss of them all."""
    prefixes = _by_prefix(cause)
    if len(prefixes) < 2:
        return []
    dollars = [each.estimated_dollars_lost or 0 for each in prefixes.values()]
    tokens = sum(each.estimated_tokens_lost for each in prefixes.values())
    total = _joined(tokens and about_tokens(tokens), all(dollars) and about_dollars(sum(dollars)))
    first, *others = prefixes
    shown = f"shown for {first}; also in {_joined(*truncate_lines(others, limit=3))}"
    return [shown, f"lost in the {len(prefixes):,} prefixes together: {total}"] if total else [shown]


def _by_prefix(cause: Cause) -> dict[str, Finding]:
    found: dict[str, Finding] = {}
    for finding in cause:
        if finding.prefix:
            found.setdefault(finding.prefix, finding)
    return found


def position(finding: Finding) -> str:
    request = finding.request and f"request {finding.request}"
    if request and finding.occurrences > 1:
        request += f" and {pluralize(finding.occurrences - 1, 'later one')}"
    return _joined(
        request, finding.path, finding.line and f"line {finding.line}", finding.column and f"column {finding.column}"
    )


def origin(location: Location | None) -> str:
    if location is None:
        return ""
    file, line, holds_text = location
    return f"{file}:{line}" if holds_text else f"called from {file}:{line}"


def excerpt_lines(finding: Finding) -> list[str]:
    if not finding.edits:
        sides = zip("-+", finding.excerpt or (), strict=False)
        return [f"{sign} {side}" for sign, side in sides if side is not None]
    first, *others = finding.edits
    is_placed = any(edit.location for edit in finding.edits)
    return edit_lines([first if is_placed else first._replace(location=finding.location), *others])


def edit_lines(edits: Iterable[Edit]) -> list[str]:
    lines = []
    for edit in edits:
        heading = f"{edit.what}: {edit.names}" if edit.names else edit.what
        lines += ["    ".join(filter(None, [heading, origin(edit.location)])), *edit.diff]
    return lines


def loss(finding: Finding) -> list[str]:
    """What is still read from the cache and what is not; empty if the finding costs nothing."""
    if not (finding.lost or finding.estimated_tokens_lost):
        return []
    cost = _price(finding) or _frequency(finding)
    kept_tiers = [f"start of {tier}" if tier in finding.lost else tier for tier in finding.kept]
    lost_tiers = [f"rest of {tier}" if tier in finding.kept else tier for tier in finding.lost]
    kept = _tiers(kept_tiers, _joined(finding.estimated_tokens_kept and about_tokens(finding.estimated_tokens_kept)))
    lost = f"lost: {_tiers(lost_tiers, cost)}"
    # A finding that names no tier says nothing about the rest of the prompt.
    return [f"kept: {kept or 'nothing'}", lost] if kept or finding.lost else [lost]


def likely_cause(finding: Finding) -> str:
    return f"likely cause: {_LIKELY_CAUSES.get(finding.cause, finding.cause)}" if finding.cause else ""


def truncate_lines(lines: Sequence[str], plural: str = "", limit: int = _LISTED) -> list[str]:
    rest = len(lines) - limit
    return [*lines[:limit], f"and {rest:,} more {plural}".rstrip()] if rest > 1 else list(lines)


def _tiers(names: Sequence[str], size: str) -> str:
    return f"{', '.join(names)} ({size})" if names and size else ", ".join(names) or size


def _price(finding: Finding) -> str:
    tokens, dollars = finding.estimated_tokens_lost, finding.estimated_dollars_lost
    return _joined(about_tokens(tokens), dollars and about_dollars(dollars), _frequency(finding)) if tokens else ""


def _frequency(finding: Finding) -> str:
    if finding.recurring:
        return "on every call"
    return f"once per {finding.period}" if finding.period else "written once more"


def _kind(names: list[str]) -> str:
    return "test" if any("::" in name for name in names) else "trace"


def _joined(*parts: str | float | None) -> str:
    return ", ".join(str(part) for part in parts if part)
