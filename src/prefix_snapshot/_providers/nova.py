"""Amazon Nova's own body on Bedrock's InvokeModel. It differs from Converse in its cache points and its streams."""

from collections.abc import Sequence
from typing import Any

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers import converse
from prefix_snapshot._providers.json_values import as_list, as_object
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.reply import Reply
from prefix_snapshot._providers.routes import Route

_EVENTS = ("contentBlockStart", "contentBlockDelta", "metadata")


def recognises(body: Json) -> bool:
    return "messages" in body and "schemaVersion" in body


def read_model(body: Json, route: Route) -> str:
    return converse.read_model(body, route)


def read_prompt(body: Json, route: Route, betas: str) -> Prompt | None:
    if "messages" not in body:
        return None
    messages = [
        {**message, "content": parts}
        if (parts := _separate_cache_points(as_object(message).get("content")))
        else message
        for message in as_list(body["messages"])
    ]
    system = _separate_cache_points(body.get("system")) or body.get("system")
    return converse.read_prompt({**body, "system": system, "messages": messages}, route, betas)


def _separate_cache_points(content: Any) -> list[Any] | None:
    """Return the content with each cache point as an item of its own, or None if no point lies inside a block."""
    parts = []
    for part in as_list(content):
        if "cachePoint" in as_object(part) and len(part) > 1:
            rest = dict(part)
            parts += [rest, {"cachePoint": rest.pop("cachePoint")}]
        else:
            parts.append(part)
    return parts if len(parts) > len(as_list(content)) else None


def read_reply(documents: Sequence[Json]) -> Reply:
    """A stream wraps each event in its name."""
    return converse.read_reply([as_object(next(filter(None, map(event.get, _EVENTS)), event)) for event in documents])
