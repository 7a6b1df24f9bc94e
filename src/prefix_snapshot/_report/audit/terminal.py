"""An audit's report as the plain text that the command prints."""

from prefix_snapshot._report.audit import wording
from prefix_snapshot._report.audit.model import Audit
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.text import format_edits, truncate_lines
from prefix_snapshot._text import join_words, pluralize

# The number of causes, and of unguarded prefixes, that are shown with their details.
_MAX_IN_FULL = 3
_MAX_PLANS = 5


def render(audit: Audit) -> str:
    lines = [wording.format_headline(audit), "", *_format_plan(audit)]
    for number, cause in enumerate(audit.causes, 1):
        lines.append(f"{number}. {cause.name}: {wording.describe_size(cause)}")
        if number <= _MAX_IN_FULL:
            first, *more = cause.fix.split("\n")
            body = [
                cause.meaning,
                *wording.explain_first_example(cause),
                f"fix: {first}",
                *(f"     {line}" for line in more),
            ]
            lines += [*(f"   {line}" for line in body), ""]
    if len(audit.causes) > _MAX_IN_FULL:
        lines.append("")
    if audit.misses:
        lines += ["The dearest misses:", *(f"   {wording.describe_miss(miss)}" for miss in audit.misses), ""]
    unguarded = wording.list_unguarded(audit)
    for prefix in unguarded[:_MAX_IN_FULL]:
        diff = (f"   {line}" for line in format_edits(prefix.edits))
        lines += [f"unguarded: {wording.describe_prefix(prefix)}", *diff]
    if rest := unguarded[_MAX_IN_FULL:]:
        lines.append(f"unguarded: {pluralize(len(rest), 'more prefix', 'more prefixes')}, listed in the JSON report")
    if unguarded:
        lines.append("")
    facts = [*wording.list_facts(audit), *(("note", note) for note in audit.notes)]
    return "\n".join(map(escape_for_log, [*lines, *(f"{label + ':':<10}{fact}" for label, fact in facts)]))


def _format_plan(audit: Audit) -> list[str]:
    lines = []
    for agent in audit.planned[:_MAX_PLANS]:
        lines.append(f"{wording.describe_agent(agent)}: {wording.describe_bills(agent)}")
        for step in agent.plan:
            lines += [f"   {wording.describe_step(step)}", *(f"      {line}" for line in wording.explain_step(step))]
        lines.append("")
    rest = [
        f"{agent.name}: {wording.describe_bills(agent)}, by {join_words(step.change for step in agent.plan)}"
        for agent in audit.planned[_MAX_PLANS:]
    ]
    closing = [*truncate_lines(rest, "plans, in the JSON and HTML reports"), wording.describe_gentle_saving(audit)]
    if audit.planned and audit.causes:
        closing.append(f"{wording.describe_losses(audit)}:")
    return [*lines, *filter(None, closing), *[""] * any(closing)]
