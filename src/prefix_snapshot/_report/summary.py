"""The sentences that sum up a whole run: its traffic, its counts of findings, and what it verified."""

from prefix_snapshot._report.change_cost import describe_cost, name_kind_of_cost
from prefix_snapshot._report.ini_advice import format_ini_setting
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Invalidation, Report
from prefix_snapshot._report.number_formats import format_estimated_tokens, format_hit_rate
from prefix_snapshot._report.text import truncate_lines
from prefix_snapshot._report.totals import merge_invalidations
from prefix_snapshot._text import pluralize

_MAX_COVERAGE_ROWS = 20


def format_closing_lines(report: Report) -> list[str]:
    """Return the closing lines of the text report, escaped for a log."""
    declarations = [f"declared: {_describe_declaration(declared)}" for declared in merge_invalidations(report)]
    notes = [f"note: {note}" for note in dict.fromkeys(report.notes)]
    lines = [
        f"{describe_traffic(report)}; {describe_counts(report)}",
        *truncate_lines(declarations, "declarations"),
        *truncate_lines([f"changed: {change}" for change in report.other_changes], "changes", limit=20),
        describe_change_cost(report),
        *truncate_lines(notes, "notes", limit=20),
        _describe_skipped(report),
        *describe_coverage(report),
        _describe_approximate_prefixes(report),
        describe_verification(report),
    ]
    return [escape_for_log(line) for line in lines if line]


def describe_verdict(report: Report) -> str:
    declared = len(merge_invalidations(report))
    passed = f"passed, with {pluralize(declared, 'declared invalidation')}" if declared else "passed"
    verdict = "failed" if report.errors else passed
    return f"{verdict}: {name_kind_of_cost(report.cost)}" if report.cost else verdict


def describe_change_cost(report: Report) -> str:
    return describe_cost(report.cost) if report.cost else ""


def describe_traffic(report: Report) -> str:
    """Return text such as "12 requests, hit rate 80% predicted, 78% observed"."""
    line = report.compared or pluralize(len(report.requests), "request")
    if report.requests:
        line += f", hit rate {format_hit_rate(report.predicted)} predicted"
    if report.observed.total:
        line += f", {format_hit_rate(report.observed)} observed"
        answered = sum(row.observed is not None for row in report.requests)
        if answered < len(report.requests):
            line += f" (usage from {answered:,} of them)"
    return line


def describe_counts(report: Report) -> str:
    """Return text such as "3 errors, 1 warning, from 2 causes"."""
    line = f"{pluralize(report.errors, 'error')}, {pluralize(len(report.findings) - report.errors, 'warning')}"
    causes = len(report.list_causes())
    return f"{line}, from {pluralize(causes, 'cause')}" if causes < len(report.findings) else line


def describe_verification(report: Report) -> str:
    """Return how many of the stored prefixes the run verified, or "" if no store took part."""
    if report.prefixes is None:
        return ""
    verified = [prefix for prefix in report.prefixes if prefix.verified]
    line = f"verified {len(verified)} of {len(report.prefixes)} stored prefixes"
    if not (verified or report.errors):
        return f"{line}: nothing is guarded"
    tokens = sum(prefix.tokens for prefix in verified)
    return f"{line}, guarding {format_estimated_tokens(tokens)}" if tokens else line


def list_caveats(report: Report) -> list[str]:
    """Return the notes that qualify the result: approximate prefixes, skipped input and the report's own notes."""
    caveats = [_describe_approximate_prefixes(report), _describe_skipped(report), *dict.fromkeys(report.notes)]
    return [caveat for caveat in caveats if caveat]


def describe_coverage(report: Report) -> list[str]:
    """Return lines on the call sites and prompt files that are not guarded, the least guarded first."""
    if report.coverage is None:
        return []
    sites, prompts, suggestions, config_file, _ = report.coverage
    unseen = [f"  no request through {site.file}:{site.line}" for site in sites if not site.requests]
    files = [f"  {int(guarded * 100):3}% {file}" for file, guarded in sorted(prompts, key=lambda row: row.guarded)]
    lines = [f"call sites: {len(sites) - len(unseen):,} of {len(sites):,} sent a request"]
    lines += truncate_lines(unseen, "call sites", limit=_MAX_COVERAGE_ROWS)
    lines.append("prompt files, by the share of their text that is guarded:" if files else "prompt files: none found")
    lines += truncate_lines(files, "files", limit=_MAX_COVERAGE_ROWS)
    if suggestions:
        lines += [
            f"to guard more, add to {config_file}:",
            *format_ini_setting(config_file, "prefix_watch", suggestions),
        ]
    return lines


def format_approximate_note(names: list[str]) -> str:
    """Return the note that names the prefixes which were captured before they became HTTP requests."""
    listed_names = ", ".join(truncate_lines(names, limit=3))
    return f"approximate (tools, system text and examples only, as seen above the wire): {listed_names}"


def _describe_approximate_prefixes(report: Report) -> str:
    names = [prefix.name for prefix in report.prefixes or () if prefix.approximate]
    return format_approximate_note(names) if names else ""


def _describe_skipped(report: Report) -> str:
    reasons = [f"{reason} ({count:,})" for reason, count in report.skipped.most_common() if count]
    return f"skipped: {'; '.join(truncate_lines(reasons, 'reasons', limit=10))}" if reasons else ""


def _describe_declaration(declared: Invalidation) -> str:
    subjects = ", ".join(filter(None, [*truncate_lines(declared.subjects, limit=2), declared.date]))
    return f"{declared.reason} ({subjects})" if subjects else declared.reason
