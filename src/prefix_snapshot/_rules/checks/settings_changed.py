from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.settings import Setting
from prefix_snapshot._rules.pair import RequestPair
from prefix_snapshot._rules.rule import DECLARE, Rule
from prefix_snapshot._rules.triggers import PREFIX_BROKEN
from prefix_snapshot._text.credentials import to_readable_text
from prefix_snapshot._text.difference import describe_difference
from prefix_snapshot._text.secrets import hide_secrets

RULE = Rule(
    "settings-changed",
    "error",
    "A setting that is part of the cache key changed within a conversation.",
    "Providers render settings such as effort, tool_choice and the output format into the prompt.",
    f"Choose the setting once for each conversation.\n{DECLARE}",
    subject=lambda request, finding: (request.conversation, finding.path),
    order=4,
)


@PREFIX_BROKEN.check(RULE)
def check(pair: RequestPair) -> Iterator[Finding]:
    """Warnings come first, since an error ends the search."""
    before, after = pair.old.effective_settings(), pair.new.effective_settings()
    findings = []
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name), after.get(name)
        setting = new or before[name]
        start = pair.old.tier_start(setting.tier)
        if old == new or start >= pair.parent.cached_end:
            continue
        # Against an omitted setting, a usual value may only spell out a default that we do not know.
        severity = "warning" if setting.may_be_default and not (old and new) else setting.severity
        change = (
            describe_difference(_format_value(old), _format_value(new))
            | {"line": None, "column": None}
            | pair.describe_loss(start)
        )
        findings.append(RULE.finding(f"{name} differs from {pair.earlier}", path=name, severity=severity, **change))
    yield from sorted(findings, key=lambda finding: finding.severity == "error")


def _format_value(setting: Setting | None) -> str | None:
    return to_readable_text(hide_secrets(setting.value), "setting") if setting else None
