"""What the markers on a test, its class and its module ask for."""

from typing import Any, NamedTuple

import pytest

from prefix_snapshot._errors import InputError
from prefix_snapshot._plugin.settings import SCOPES, choice
from prefix_snapshot._rules.catalog import BREAK_RULES, rule_ids
from prefix_snapshot._rules.review import Excuse
from prefix_snapshot._store.declarations import checked_reason

Node = pytest.Item | pytest.Collector


class Marked(NamedTuple):
    name: str | None = None
    scope: str | None = None
    ignore: frozenset[str] = frozenset()
    enabled: bool = True


def marked(node: Node) -> Marked:
    """The closest marker decides each argument, but ignored rules add up."""
    result = Marked()
    for marker in reversed([*node.iter_markers("prefix_snapshot")]):
        given = _arguments(marker, Marked._fields)
        if "name" in given and not (isinstance(given["name"], str) and given["name"].strip()):
            raise InputError("prefix_snapshot: name must be a string that is not empty")
        if not isinstance(given.get("enabled", True), bool):
            raise InputError("prefix_snapshot: enabled must be True or False")
        if "scope" in given:
            given["scope"] = choice(given["scope"], SCOPES, "prefix_snapshot: scope")
        given["ignore"] = result.ignore | rule_ids(given.get("ignore", ()), "prefix_snapshot: ignore")
        result = result._replace(**given)
    return result


def marked_excuses(node: Node) -> list[Excuse]:
    markers = node.iter_markers("prefix_invalidation")
    return [excuse(**_arguments(marker, ("reason", "rules", "times"))) for marker in markers]


def excuse(reason: object = None, rules: object = None, times: object = None) -> Excuse:
    text = checked_reason(reason, "prefix_invalidation")
    excused = BREAK_RULES if rules is None else rule_ids(rules, "prefix_invalidation: rules")
    if not excused or excused - BREAK_RULES:
        raise InputError(f"prefix_invalidation: rules must name some of {', '.join(sorted(BREAK_RULES))}")
    if times is None or (type(times) is int and times > 0):
        return Excuse(text, excused, times)
    raise InputError(f"prefix_invalidation: times must be a whole number from 1, not {times!r}")


def _arguments(marker: pytest.Mark, names: tuple[str, ...]) -> dict[str, Any]:
    if len(marker.args) > 1 or marker.kwargs.keys() - names:
        raise InputError(f"the marker {marker.name} takes {', '.join(f'{name}=' for name in names)}")
    given = {**dict(zip(names, marker.args, strict=False)), **marker.kwargs}
    return {name: value for name, value in given.items() if value is not None}
