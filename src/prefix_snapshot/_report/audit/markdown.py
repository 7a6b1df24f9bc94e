"""An audit's report as Markdown, for a job summary or an issue.

All text that comes from a log is formatted as code, so that it makes no link or mention.
"""

from prefix_snapshot._report.audit import wording
from prefix_snapshot._report.audit.model import Audit
from prefix_snapshot._report.markdown import format_code, format_code_block
from prefix_snapshot._report.number_formats import format_dollars
from prefix_snapshot._report.text import format_edits

_MAX_UNGUARDED = 5
_MAX_UNREADABLE = 20


def render(audit: Audit) -> str:
    # An agent's name comes from its prompt. It is a slug, and so makes no link or mention.
    lines = [f"## prefix-snapshot audit: {wording.format_headline(audit)}", ""]
    lines += [f"- **{label}**: {fact}" for label, fact in wording.list_facts(audit)]
    if audit.planned:
        lines += ["", "### The plan", "", wording.describe_gentle_saving(audit)]
    for agent in audit.planned:
        steps = [line for step in agent.plan for line in (wording.describe_step(step), *wording.explain_step(step))]
        lines += ["", f"{format_code(wording.describe_agent(agent))}: {wording.describe_bills(agent)}", ""]
        lines.append(format_code_block(steps, "text"))
    if audit.causes:
        lines += ["", "| Cause | Requests | Tokens | Dollars |", "|---|--:|--:|--:|"]
        lines += [
            f"| `{cause.name}` | {cause.requests:,} | {cause.tokens:,} | {format_dollars(cause.dollars)} |"
            for cause in audit.causes
        ]
    for cause in audit.causes:
        lines += [
            "",
            f"### {cause.name}",
            "",
            cause.meaning,
            "",
            format_code_block(wording.explain_first_example(cause), "diff"),
            cause.fix,
        ]
    if audit.misses:
        lines += [
            "",
            "### The dearest misses",
            "",
            *(f"- {format_code(wording.describe_miss(miss))}" for miss in audit.misses),
        ]
    if unguarded := wording.list_unguarded(audit)[:_MAX_UNGUARDED]:
        lines += ["", "### The busiest prefixes that no test guards"]
    for prefix in unguarded:
        lines += ["", format_code(wording.describe_prefix(prefix))]
        if prefix.edits:
            lines += ["", format_code_block(format_edits(prefix.edits), "diff")]
    for title, entries in ("Unreadable", audit.unreadable[:_MAX_UNREADABLE]), ("Notes", audit.notes):
        if entries:
            lines += ["", f"### {title}", "", *(f"- {format_code(entry)}" for entry in entries)]
    return "\n".join(lines)
