"""Turns a finding into its fields in the JSON report.

The fields are public: within one format number, fields are only ever added.
"""

from typing import Any

from prefix_snapshot._core.finding import Edit, Finding


def finding_to_dict(finding: Finding) -> dict[str, Any]:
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
        "edits": [_edit_to_dict(edit) for edit in finding.edits],
    }


def _edit_to_dict(edit: Edit) -> dict[str, Any]:
    location = edit.location and edit.location._asdict()
    return {"what": edit.what, "names": edit.names or None, "diff": list(edit.diff), "location": location}
