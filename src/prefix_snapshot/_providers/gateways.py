"""Expands fields that stand for something else in the body, such as LiteLLM's injection points."""

from collections.abc import Iterator
from typing import Any

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers.decoding import is_list
from prefix_snapshot._providers.json_values import as_list, as_object, compact_json
from prefix_snapshot._providers.policy import MARKER_LIMIT

_SHORTHANDS = frozenset({"cache_control_injection_points", "prompt_cache_options", "service_tier"})


def expand_shorthands(body: Json) -> Json:
    if _SHORTHANDS.isdisjoint(body):
        return body
    body = dict(body)
    history = "messages" if "messages" in body else "input"
    if body.get("service_tier") == "fast":
        body["service_tier"] = "priority"
    if (ttl := as_object(body.get("prompt_cache_options")).get("ttl")) not in (None, "30m") and history in body:
        body[history] = _with_ttl(as_list(body[history]), ttl) if is_list(body[history]) else body[history]
    for point in as_list(body.get("cache_control_injection_points")):
        _inject(body, history, as_object(point))
    return body


def _with_ttl(node: Any, ttl: Any) -> Any:
    """OpenAI's marker takes the request's TTL unless it has its own."""
    if isinstance(node, list):
        return [_with_ttl(item, ttl) for item in node]
    members = as_object(node)
    if isinstance(marker := members.get("prompt_cache_breakpoint"), dict):
        return {**members, "prompt_cache_breakpoint": {**marker, "ttl": marker.get("ttl") or ttl}}
    field = "output" if "output" in members else "content"
    return {**members, field: _with_ttl(members[field], ttl)} if field in members else node


def _inject(body: Json, history: str, point: Json) -> None:
    """LiteLLM marks the elements that a point names, until the request has all the markers it may have."""
    marker = {"cache_control": as_object(point.get("control")) or {"type": "ephemeral"}}
    for field, index in _find_injection_targets(body, history, point):
        elements = list(as_list(body[field]))
        used = sum(_count_markers(as_list(body.get(name))) for name in ("tools", "system", history))
        if used + bool(body.get("cache_control")) < MARKER_LIMIT and not _count_markers(elements[index]):
            elements[index] = _add_marker(elements[index], marker)
            body[field] = elements


def _find_injection_targets(body: Json, history: str, point: Json) -> Iterator[tuple[str, int]]:
    messages, index = as_list(body.get(history)), str(point.get("index"))
    if point.get("location") == "tool_config":
        yield from [("tools", -1)] if body.get("tools") else []
    elif index.removeprefix("-").isdecimal():
        yield from [(history, int(index))] if -len(messages) <= int(index) < len(messages) else []
    elif point.get("role") == "system" and body.get("system"):
        yield "system", -1
    elif role := point.get("role"):
        yield from ((history, at) for at, message in enumerate(messages) if as_object(message).get("role") == role)


def _count_markers(value: Any) -> int:
    return compact_json(value).count('"cache_control":{')


def _add_marker(element: Any, marker: Json) -> Json:
    if not isinstance(element, dict):
        return {"type": "text", "text": element, **marker}
    if parts := as_list(element.get("content") or None):
        return {**element, "content": [*parts[:-1], _add_marker(parts[-1], marker)]}
    return element | marker
