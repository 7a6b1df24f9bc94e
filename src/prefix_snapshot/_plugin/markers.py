"""What the markers on a test, its class and its module ask for."""

from typing import Any

import pytest

from prefix_snapshot._analysis.config import SCOPES
from prefix_snapshot._analysis.engine import DeclaredInvalidation
from prefix_snapshot._core.errors import InputError, parse_choice
from prefix_snapshot._rules.catalog import parse_rule_ids
from prefix_snapshot._suite.marker_options import MarkerOptions, parse_invalidation

Node = pytest.Item | pytest.Collector


def read_marker_options(node: Node) -> MarkerOptions:
    """The closest marker decides each argument, but ignored rules add up."""
    result = MarkerOptions()
    for marker in reversed([*node.iter_markers("prefix_snapshot")]):
        given = _read_arguments(marker, MarkerOptions._fields)
        if "name" in given and not (isinstance(given["name"], str) and given["name"].strip()):
            raise InputError("prefix_snapshot: name must be a string that is not empty")
        if not isinstance(given.get("enabled", True), bool):
            raise InputError("prefix_snapshot: enabled must be True or False")
        if "scope" in given:
            given["scope"] = parse_choice(given["scope"], SCOPES, "prefix_snapshot: scope")
        given["ignore"] = result.ignore | parse_rule_ids(given.get("ignore", ()), "prefix_snapshot: ignore")
        result = result._replace(**given)
    return result


def read_declared_invalidations(node: Node) -> list[DeclaredInvalidation]:
    markers = node.iter_markers("prefix_invalidation")
    return [parse_invalidation(**_read_arguments(marker, ("reason", "rules", "times"))) for marker in markers]


def _read_arguments(marker: pytest.Mark, names: tuple[str, ...]) -> dict[str, Any]:
    if len(marker.args) > 1 or marker.kwargs.keys() - names:
        raise InputError(f"the marker {marker.name} takes {', '.join(f'{name}=' for name in names)}")
    given = {**dict(zip(names, marker.args, strict=False)), **marker.kwargs}
    return {name: value for name, value in given.items() if value is not None}
