"""Turns a finding into its fields in the JSON report, and back.

The fields are public: within one format number, fields are only ever added.
"""

from typing import Any

import msgspec

from prefix_snapshot._core.finding import Edit, Excerpt, Finding, Location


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


def finding_from_dict(fields: dict[str, Any]) -> Finding:
    """Wrong fields raise `msgspec.ValidationError`, `LookupError`, `TypeError` or `AttributeError`."""
    edits = [*map(_read_edit, fields["edits"])]
    excerpt = fields["excerpt"] and [*Excerpt(**fields["excerpt"])]
    # A report has no groups. The same words about the same edits are one cause, in whichever prefix.
    words = fields["message"].partition(": ")[2] if fields["prefix"] else fields["message"]
    read = {"edits": edits, "excerpt": excerpt, "location": _read_location(fields), "period": fields["period"] or ""}
    return msgspec.convert(fields | read | {"group": repr([words, *(edit.key for edit in edits)])}, Finding)


def _read_edit(fields: dict[str, Any]) -> Edit:
    what, names, diff = msgspec.convert(
        [fields["what"], fields["names"] or "", fields["diff"]], tuple[str, str, tuple[str, ...]]
    )
    return Edit(what, names, diff, location=_read_location(fields), key=repr(diff or (what, names)))


def _read_location(fields: dict[str, Any]) -> Location | None:
    return msgspec.convert([*Location(**fields["location"])], Location) if fields["location"] else None
