"""Every rule, by its id."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._rules import checks, declared
from prefix_snapshot._rules.rule import Rule, Trigger

_CHECKED: list[Rule] = [import_module(f"{checks.__name__}.{each.name}").RULE for each in iter_modules(checks.__path__)]
RULES = {rule.id: rule for rule in sorted([*declared.RULES, *_CHECKED], key=lambda rule: (rule.severity, rule.id))}
BREAK_RULES = frozenset(rule.id for rule in _CHECKED if rule.checks.keys() & {"departure", "break"})
"""The rules that a declaration inside a test can excuse."""


@cache
def checks_for(occasion: Trigger, approximate: bool = False) -> list[tuple[Rule, Callable[..., Iterable[Any]]]]:
    rules = (rule for rule in _CHECKED if occasion in rule.checks and not (approximate and rule.needs_markers))
    return [(rule, rule.checks[occasion]) for rule in sorted(rules, key=lambda rule: rule.order)]


def make_finding(rule: str, message: str, **details: Any) -> Finding:
    return RULES[rule].finding(message, **details)


def rule_id(spelling: object, where: str) -> str:
    rule = str(spelling).strip().lower()
    if rule in RULES:
        return rule
    close = get_close_matches(rule[:80], RULES, n=1)
    hint = f"Did you mean {close[0]}?" if close else "`prefix-snapshot explain` lists the rules."
    raise InputError(f"{where}: there is no rule {spelling!r}. {hint}")


def rule_ids(spellings: object, where: str) -> frozenset[str]:
    listed = spellings if isinstance(spellings, Iterable) and not isinstance(spellings, str) else [spellings]
    return frozenset(rule_id(spelling, where) for spelling in listed)
