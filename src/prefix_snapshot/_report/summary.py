"""The words for a run as a whole."""

from prefix_snapshot._report.figures import about_tokens, hit_rate
from prefix_snapshot._report.ini_advice import format_ini_setting
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Invalidation, Report
from prefix_snapshot._report.text import truncate_lines
from prefix_snapshot._report.totals import merged_invalidations
from prefix_snapshot._text import pluralize

_COVERAGE_ROWS = 20


def lines(report: Report) -> list[str]:
    found = [
        f"{traffic(report)}; {tally(report)}",
        *truncate_lines([f"declared: {_declaration(each)}" for each in merged_invalidations(report)], "declarations"),
        *truncate_lines([f"note: {note}" for note in dict.fromkeys(report.notes)], "notes", limit=20),
        _skipped(report),
        *coverage(report),
        _approximation(report),
        verification(report),
    ]
    return [escape_for_log(line) for line in found if line]


def verdict(report: Report) -> str:
    if report.errors:
        return "failed"
    declared = len(merged_invalidations(report))
    return f"passed, with {pluralize(declared, 'declared invalidation')}" if declared else "passed"


def traffic(report: Report) -> str:
    line = report.compared or pluralize(len(report.requests), "request")
    if report.requests:
        line += f", hit rate {hit_rate(report.predicted)} predicted"
    if report.observed.total:
        line += f", {hit_rate(report.observed)} observed"
        answered = sum(row.observed is not None for row in report.requests)
        if answered < len(report.requests):
            line += f" (usage from {answered:,} of them)"
    return line


def tally(report: Report) -> str:
    line = f"{pluralize(report.errors, 'error')}, {pluralize(len(report.findings) - report.errors, 'warning')}"
    causes = len(report.causes())
    return f"{line}, from {pluralize(causes, 'cause')}" if causes < len(report.findings) else line


def verification(report: Report) -> str:
    if report.prefixes is None:
        return ""
    verified = [prefix for prefix in report.prefixes if prefix.verified]
    line = f"verified {len(verified)} of {len(report.prefixes)} stored prefixes"
    if not (verified or report.errors):
        return f"{line}: nothing is guarded"
    tokens = sum(prefix.tokens for prefix in verified)
    return f"{line}, guarding {about_tokens(tokens)}" if tokens else line


def limits(report: Report) -> list[str]:
    """All that qualifies the result."""
    return [line for line in (_approximation(report), _skipped(report), *dict.fromkeys(report.notes)) if line]


def coverage(report: Report) -> list[str]:
    """What is not guarded, the least guarded first."""
    if report.coverage is None:
        return []
    sites, prompts, suggestions, config_file = report.coverage
    unseen = [f"  no request through {site.file}:{site.line}" for site in sites if not site.requests]
    files = [f"  {int(guarded * 100):3}% {file}" for file, guarded in sorted(prompts, key=lambda each: each.guarded)]
    lines = [f"call sites: {len(sites) - len(unseen):,} of {len(sites):,} sent a request"]
    lines += truncate_lines(unseen, "call sites", limit=_COVERAGE_ROWS)
    lines.append("prompt files, by the share of their text that is guarded:" if files else "prompt files: none found")
    lines += truncate_lines(files, "files", limit=_COVERAGE_ROWS)
    if suggestions:
        lines += [
            f"to guard more, add to {config_file}:",
            *format_ini_setting(config_file, "prefix_watch", suggestions),
        ]
    return lines


def approximate(names: list[str]) -> str:
    return (
        f"approximate (tools and system text only, as seen above the wire): {', '.join(truncate_lines(names, limit=3))}"
    )


def _approximation(report: Report) -> str:
    names = [prefix.name for prefix in report.prefixes or () if prefix.approximate]
    return approximate(names) if names else ""


def _skipped(report: Report) -> str:
    reasons = [f"{reason} ({count:,})" for reason, count in report.skipped.most_common() if count]
    return f"skipped: {'; '.join(truncate_lines(reasons, 'reasons', limit=10))}" if reasons else ""


def _declaration(declared: Invalidation) -> str:
    subjects = ", ".join(filter(None, [*truncate_lines(declared.subjects, limit=2), declared.date]))
    return f"{declared.reason} ({subjects})" if subjects else declared.reason
