"""Markdown for a job summary or an issue. All text that is not ours is code, so that it makes no link or mention."""

from prefix_snapshot._report.audit import wording
from prefix_snapshot._report.audit.model import Audit
from prefix_snapshot._report.markdown import code, fenced
from prefix_snapshot._report.text import edit_lines

_UNGUARDED = 5


def render(audit: Audit) -> str:
    lines = [f"## prefix-snapshot audit: {wording.headline(audit)}", ""]
    lines += [f"- **{label}**: {fact}" for label, fact in wording.facts(audit)]
    if audit.causes:
        lines += ["", "| Cause | Requests | Tokens | Dollars |", "|---|--:|--:|--:|"]
        lines += [
            f"| `{cause.name}` | {cause.requests:,} | {cause.tokens:,} | {wording.dollars(cause.dollars)} |"
            for cause in audit.causes
        ]
    for cause in audit.causes:
        lines += ["", f"### {cause.name}", "", cause.meaning, "", fenced(wording.account(cause), "diff"), cause.fix]
    if unguarded := wording.unguarded(audit)[:_UNGUARDED]:
        lines += ["", "### The busiest prefixes that no test guards"]
    for prefix in unguarded:
        lines += ["", code(wording.prefix_title(prefix))]
        lines += ["", fenced(edit_lines(prefix.edits), "diff")] if prefix.edits else []
    for title, entries in ("Unreadable", audit.unreadable[:20]), ("Notes", audit.notes):
        lines += ["", f"### {title}", "", *(f"- {code(entry)}" for entry in entries)] if entries else []
    return "\n".join(lines)
