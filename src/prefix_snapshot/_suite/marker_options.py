"""What a test asks for itself."""

from typing import NamedTuple

from prefix_snapshot._analysis.engine import DeclaredInvalidation
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._rules.catalog import BREAK_RULES, parse_rule_ids
from prefix_snapshot._store.declarations import parse_reason


class MarkerOptions(NamedTuple):
    name: str | None = None
    scope: str | None = None
    ignore: frozenset[str] = frozenset()
    enabled: bool = True


def parse_invalidation(reason: object = None, rules: object = None, times: object = None) -> DeclaredInvalidation:
    text = parse_reason(reason, "prefix_invalidation")
    excused = BREAK_RULES if rules is None else parse_rule_ids(rules, "prefix_invalidation: rules")
    if not excused or excused - BREAK_RULES:
        raise InputError(f"prefix_invalidation: rules must name some of {', '.join(sorted(BREAK_RULES))}")
    if times is None or (type(times) is int and times > 0):
        return DeclaredInvalidation(text, excused, times)
    raise InputError(f"prefix_invalidation: times must be a whole number from 1, not {times!r}")
