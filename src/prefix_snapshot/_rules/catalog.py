"""Every rule, by its id."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._rules import checks, declared
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._rules.triggers import HISTORY_MOVED, PREFIX_BROKEN, CheckT, Trigger

_RULES_WITH_CHECKS: list[Rule] = [
    import_module(f"{checks.__name__}.{module.name}").RULE for module in iter_modules(checks.__path__)
]
RULES = {
    rule.id: rule for rule in sorted([*declared.RULES, *_RULES_WITH_CHECKS], key=lambda rule: (rule.severity, rule.id))
}
_RULES_THAT_QUOTE_THE_PREFIX = {
    *("tools-changed", "system-changed", "settings-changed", "model-changed", "boundary-not-split"),
    *("dynamic-before-history", "dynamic-too-large", "prefix-fragmented", "snapshot-drift"),
}
BREAK_RULES = frozenset(rule.id for rule, _ in [*HISTORY_MOVED.checks, *PREFIX_BROKEN.checks])
"""The rules that a declaration inside a test can excuse."""


def list_checks(trigger: Trigger[CheckT], approximate: bool = False) -> list[CheckT]:
    """Return a trigger's checks. For an `approximate` request, leave out the checks that need its markers."""
    return [check for rule, check in trigger.checks if not (approximate and rule.needs_markers)]


def may_quote_turn(finding: Finding) -> bool:
    """Whether a finding's excerpt may be from a message, which in production holds what a customer wrote."""
    is_about_prefix = finding.rule in _RULES_THAT_QUOTE_THE_PREFIX or finding.message.startswith("the static prefix")
    return finding.excerpt is not None and not is_about_prefix


def make_finding(rule: str, message: str, **details: Any) -> Finding:
    return RULES[rule].finding(message, **details)


def parse_rule_id(spelling: object, where: str) -> str:
    rule = str(spelling).strip().lower()
    if rule in RULES:
        return rule
    close = get_close_matches(rule[:80], RULES, n=1)
    hint = f"Did you mean {close[0]}?" if close else "`prefix-snapshot explain` lists the rules."
    raise InputError(f"{where}: there is no rule {spelling!r}. {hint}")


def parse_rule_ids(spellings: object, where: str) -> frozenset[str]:
    listed = spellings if isinstance(spellings, Iterable) and not isinstance(spellings, str) else [spellings]
    return frozenset(parse_rule_id(spelling, where) for spelling in listed)
