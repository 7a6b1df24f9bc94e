"""What the command prints."""

from prefix_snapshot._report.audit import wording
from prefix_snapshot._report.audit.model import Audit
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.text import edit_lines
from prefix_snapshot._text import pluralize

_IN_FULL = 3


def render(audit: Audit) -> str:
    lines = [wording.headline(audit), ""]
    for number, cause in enumerate(audit.causes, 1):
        lines.append(f"{number}. {cause.name}: {wording.size(cause)}")
        if number <= _IN_FULL:
            first, *more = cause.fix.split("\n")
            body = [cause.meaning, *wording.account(cause), f"fix: {first}", *(f"     {line}" for line in more)]
            lines += [*(f"   {line}" for line in body), ""]
    lines += [""] * (len(audit.causes) > _IN_FULL)
    unguarded = wording.unguarded(audit)
    for prefix in unguarded[:_IN_FULL]:
        diff = (f"   {line}" for line in edit_lines(prefix.edits))
        lines += [f"unguarded: {wording.prefix_title(prefix)}", *diff]
    if rest := unguarded[_IN_FULL:]:
        lines.append(f"unguarded: {pluralize(len(rest), 'more prefix', 'more prefixes')}, listed in the JSON report")
    lines += [""] * bool(unguarded)
    facts = [*wording.facts(audit), *(("note", note) for note in audit.notes)]
    return "\n".join(map(escape_for_log, [*lines, *(f"{label + ':':<10}{fact}" for label, fact in facts)]))
