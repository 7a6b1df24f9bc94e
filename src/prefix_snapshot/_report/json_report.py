"""The JSON report. Its fields are public: within one format number they are only ever added to."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from prefix_snapshot._core.finding import Edit, Finding
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._report.log_escaping import INLINE_COMMAND

if TYPE_CHECKING:
    from prefix_snapshot._report.model import Report, RequestRow

FORMAT = 1


def render(report: Report) -> str:
    # The report may be printed into a CI log. The escape leaves each string's value as it is.
    return INLINE_COMMAND.sub(r"\\u0023", json.dumps(document(report), indent=2))


def document(report: Report) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "format": FORMAT,
        "summary": {
            "errors": report.errors,
            "warnings": len(report.findings) - report.errors,
            "predicted_hit_rate": report.predicted.hit_rate,
            "observed_hit_rate": report.observed.hit_rate,
        },
        "findings": [_finding(finding) for finding in report.findings],
        "requests": [_request(row) for row in report.requests],
        "invalidations": [
            {
                "reason": declared.reason,
                "subjects": list(declared.subjects),
                "date": declared.date,
                "changes": [*map(_finding, declared.changes)],
            }
            for declared in report.invalidations
        ],
        "notes": list(report.notes),
        "skipped": dict(report.skipped),
    }
    if report.prefixes is not None:
        fields["prefixes"] = [asdict(prefix) for prefix in report.prefixes]
    if report.coverage:
        fields["coverage"] = {
            "call_sites": [site._asdict() for site in report.coverage.call_sites],
            "prompts": [prompt._asdict() for prompt in report.coverage.prompts],
            "suggestions": list(report.coverage.suggestions),
        }
    return fields


def _finding(finding: Finding) -> dict[str, Any]:
    excerpt = finding.excerpt
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "message": finding.message,
        "source": finding.source,
        "request": finding.request,
        "occurrences": finding.occurrences,
        "path": finding.path,
        "line": finding.line,
        "column": finding.column,
        "excerpt": excerpt and {"before": excerpt.before, "after": excerpt.after},
        "location": finding.location and finding.location._asdict(),
        "cause": finding.cause,
        "fix": finding.fix,
        "provider": finding.provider,
        "model": finding.model,
        "kept": list(finding.kept),
        "lost": list(finding.lost),
        "estimated_tokens_kept": finding.estimated_tokens_kept,
        "estimated_tokens_lost": finding.estimated_tokens_lost,
        "estimated_dollars_lost": finding.estimated_dollars_lost,
        "recurring": finding.recurring,
        "period": finding.period or None,
        "prefix": finding.prefix,
        "edits": [_edit(edit) for edit in finding.edits],
    }


def _edit(edit: Edit) -> dict[str, Any]:
    location = edit.location and edit.location._asdict()
    return {"what": edit.what, "names": edit.names or None, "diff": list(edit.diff), "location": location}


def _request(row: RequestRow) -> dict[str, Any]:
    return {
        "source": row.source,
        "request": row.request,
        "conversation": row.conversation,
        "provider": row.provider,
        "model": row.model,
        "predicted": _usage(row.predicted),
        "observed": row.observed and _usage(row.observed),
        "breakpoints": [
            {"path": mark.path, "estimated_tokens": mark.tokens, "ttl": mark.ttl} for mark in row.breakpoints
        ],
    }


def _usage(usage: Usage) -> dict[str, int]:
    return {"read": usage.read, "write": usage.write, "uncached": usage.uncached}
