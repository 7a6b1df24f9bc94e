"""An audit's report as the plain text that the command prints."""

from prefix_snapshot._report.audit import wording
from prefix_snapshot._report.audit.model import Audit
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.text import format_edits
from prefix_snapshot._text import pluralize

# The number of causes, and of unguarded prefixes, that are shown with their details.
_MAX_IN_FULL = 3


def render(audit: Audit) -> str:
    lines = [wording.format_headline(audit), ""]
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
