"""Plain text for a terminal or a test's failure. The other formats take their wording from here."""

from collections.abc import Iterable, Sequence

from prefix_snapshot._core.finding import Edit, Finding, Location
from prefix_snapshot._report.figures import about_dollars, about_tokens, hit_rate
from prefix_snapshot._report.inert import inert
from prefix_snapshot._report.model import Invalidation, Report
from prefix_snapshot._report.ranking import Cause, Share, shares
from prefix_snapshot._report.totals import merged_invalidations, sources
from prefix_snapshot._text import counted

_LISTED = 5
_SOURCES = 2
_DECLARED_IN_FULL = 5
_COVERAGE_ROWS = 20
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
    return inert(f"{finding.rule}: {finding.message}" + (f", at {place}" if place else ""))


def details(cause: Cause) -> str:
    """The full text of a failure, for findings that have one cause."""
    return _text([f"{cause[0].rule}: {description(cause)}", *_indented(explanation(cause))])


def render_cause(cause: Cause) -> str:
    return _text([f"{cause[0].severity} {cause[0].rule}: {description(cause)}", *_indented(body(cause))])


def render(report: Report, verbose: bool = False, flag: str = "-v") -> str:
    """`flag` is the option that sets `verbose`, which shows every cause in full."""
    return "\n\n".join([*paragraphs(report, verbose, flag), "\n".join(summary(report))])


def paragraphs(report: Report, verbose: bool, flag: str) -> list[str]:
    """The findings, and then the changes that were declared."""
    found = [*map(render_cause, report.causes())] if verbose else _abridged(report, flag)
    changes = [cause for declared in merged_invalidations(report) for cause in declared_causes(declared)]
    declared = [
        _text([f"declared {description(cause)}", *_indented(account(cause))])
        for cause in (changes if verbose else changes[:_DECLARED_IN_FULL])
    ]
    if rest := len(changes) - len(declared):
        declared.append(f"and {counted(rest, 'more declared change')}: {flag} shows all")
    return found + declared


def declared_causes(declared: Invalidation) -> list[Cause]:
    return Report(list(declared.changes)).causes()


def in_brief(cause: Cause) -> str:
    """One line."""
    finding, names = cause[0], sources(cause)
    place = origin(finding.location) or (_joined(names[0], position(finding)) if names else "")
    notes = "; ".join(filter(None, [_price(finding), place]))
    return f"{description(cause)} ({notes})" if notes else description(cause)


def the_rest(share: Share) -> str:
    names = sources([finding for cause in share.counted for finding in cause])
    where = f" in {counted(len(names), _kind(names))}" if names else ""
    return f"and {len(share.counted):,} more of this rule{where}" if share.counted else ""


def _abridged(report: Report, flag: str) -> list[str]:
    in_full: list[str] = []
    lines: list[str] = []
    for share in shares(report.findings):
        if share.in_full and lines:
            in_full.append(_text(lines))
            lines = []
        in_full += map(render_cause, share.in_full)
        lines += [f"{cause[0].severity} {cause[0].rule}: {in_brief(cause)}" for cause in share.in_brief]
        lines += [f"  {the_rest(share)}"] if share.counted else []
    if any(share.in_brief for share in shares(report.findings)):
        in_full.append(_text([*lines, f"{flag} shows every finding in full"]))
    return in_full


def summary(report: Report) -> list[str]:
    lines = [
        "; ".join(filter(None, [traffic(report), tally(report)])),
        *bounded([f"declared: {_declaration(each)}" for each in merged_invalidations(report)], "declarations"),
        *bounded([f"note: {note}" for note in dict.fromkeys(report.notes)], "notes", limit=20),
        skipped(report),
        *coverage(report),
        approximation(report),
        verification(report),
    ]
    return [inert(line) for line in lines if line]


def verdict(report: Report) -> str:
    if report.errors:
        return "failed"
    declared = len(merged_invalidations(report))
    return f"passed, with {counted(declared, 'declared invalidation')}" if declared else "passed"


def traffic(report: Report) -> str:
    line = counted(len(report.requests), "request") if report.checks_requests else ""
    if report.requests:
        line += f", hit rate {hit_rate(report.predicted)} predicted"
    if report.observed.total:
        line += f", {hit_rate(report.observed)} observed"
        answered = sum(row.observed is not None for row in report.requests)
        if answered < len(report.requests):
            line += f" (usage from {answered:,} of them)"
    return line


def tally(report: Report) -> str:
    return f"{counted(report.errors, 'error')}, {counted(len(report.findings) - report.errors, 'warning')}"


def verification(report: Report) -> str:
    if report.prefixes is None:
        return ""
    verified = [prefix for prefix in report.prefixes if prefix.verified]
    line = f"verified {len(verified)} of {len(report.prefixes)} stored prefixes"
    if not report.prefixes:
        return f"{line}: nothing is guarded"
    tokens = sum(prefix.tokens for prefix in verified)
    return f"{line}, guarding {about_tokens(tokens)}" if tokens else line


def limits(report: Report) -> list[str]:
    """All that qualifies the result."""
    return [line for line in (approximation(report), skipped(report), *dict.fromkeys(report.notes)) if line]


def approximation(report: Report) -> str:
    names = [prefix.name for prefix in report.prefixes or () if prefix.approximate]
    if not names:
        return ""
    return f"approximate (tools and system text only, as seen above the wire): {_joined(*bounded(names))}"


def skipped(report: Report) -> str:
    reasons = [f"{reason} ({count:,})" for reason, count in report.skipped.most_common() if count]
    return f"skipped: {'; '.join(bounded(reasons, 'reasons', limit=10))}" if reasons else ""


def coverage(report: Report) -> list[str]:
    """What is not guarded, the least guarded first."""
    if report.coverage is None:
        return []
    sites, prompts, suggestions = report.coverage
    unseen = [f"  no request through {site.file}:{site.line}" for site in sites if not site.requests]
    files = [f"  {int(guarded * 100):3}% {file}" for file, guarded in sorted(prompts, key=lambda each: each.guarded)]
    lines = [f"call sites: {len(sites) - len(unseen):,} of {len(sites):,} sent a request"]
    lines += bounded(unseen, "call sites", limit=_COVERAGE_ROWS)
    lines.append("prompt files, by the share of their text that is guarded:" if files else "prompt files: none found")
    lines += bounded(files, "files", limit=_COVERAGE_ROWS)
    if suggestions:
        lines += ["to guard more, add to the pytest configuration:", "  prefix_watch ="]
        lines += bounded([f"      {each}" for each in suggestions], "suggestions", limit=10)
    return lines


def description(cause: Cause) -> str:
    message, names, prefixes = cause[0].message, sources(cause), _by_prefix(cause)
    if len(prefixes) > 1:
        message = f"{len(prefixes):,} prefixes: {message.partition(': ')[2]}"
    return f"{message}, shared by {counted(len(names), _kind(names))}" if len(names) > 1 else message


def body(cause: Cause) -> list[str]:
    """The explanation of a cause and where it was seen."""
    names = sources(cause)
    return [*explanation(cause), *bounded([f"in {name}" for name in names], f"{_kind(names)}s", _SOURCES)]


def explanation(cause: Cause) -> list[str]:
    return [*account(cause), *filter(None, cause[0].fix.split("\n"))]


def account(cause: Cause) -> list[str]:
    """What changed and where, and what that costs. Every format shows these lines, or their parts."""
    finding = cause[0]
    lines = ["    ".join(filter(None, where(finding))), *difference(finding), "   ".join(loss(finding))]
    return [line for line in (*lines, reach(cause), likely_cause(finding)) if line]


def where(finding: Finding) -> tuple[str, str]:
    """The place in the request and in the source, unless the edits give their own."""
    if not finding.edits:
        return position(finding), origin(finding.location)
    return "", "" if any(edit.location for edit in finding.edits) else origin(finding.location)


def reach(cause: Cause) -> str:
    """For an edit to several prefixes: which they are, and the loss of them all."""
    prefixes = _by_prefix(cause)
    if len(prefixes) < 2:
        return ""
    dollars = [each.estimated_dollars_lost or 0 for each in prefixes.values()]
    tokens = sum(each.estimated_tokens_lost for each in prefixes.values())
    total = _joined(tokens and about_tokens(tokens), all(dollars) and about_dollars(sum(dollars)))
    first, *others = prefixes
    return f"that is {first}; with {_joined(*bounded(others, limit=3))}" + (f", the loss is {total}" if total else "")


def _by_prefix(cause: Cause) -> dict[str, Finding]:
    found: dict[str, Finding] = {}
    for finding in cause:
        if finding.prefix:
            found.setdefault(finding.prefix, finding)
    return found


def position(finding: Finding) -> str:
    request = finding.request and f"request {finding.request}"
    if request and finding.occurrences > 1:
        request += f" and {counted(finding.occurrences - 1, 'later one')}"
    return _joined(
        request, finding.path, finding.line and f"line {finding.line}", finding.column and f"column {finding.column}"
    )


def origin(location: Location | None) -> str:
    if location is None:
        return ""
    file, line, holds_text = location
    return f"{file}:{line}" if holds_text else f"called from {file}:{line}"


def difference(finding: Finding) -> list[str]:
    if finding.edits:
        return edit_lines(finding.edits)
    sides = zip("-+", finding.excerpt or (), strict=False)
    return [f"{sign} {side}" for sign, side in sides if side is not None]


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


def bounded(lines: Sequence[str], plural: str = "", limit: int = _LISTED) -> list[str]:
    rest = len(lines) - limit
    return [*lines[:limit], f"and {rest:,} more {plural}".rstrip()] if rest > 1 else list(lines)


def _declaration(declared: Invalidation) -> str:
    subjects = _joined(*bounded(declared.subjects, limit=2), declared.date)
    return f"{declared.reason} ({subjects})" if subjects else declared.reason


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


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _text(lines: Iterable[str]) -> str:
    return "\n".join(map(inert, lines))
