"""Amazon Nova's own body on Bedrock's InvokeModel. It is Converse's, but for two details."""

import re
from collections.abc import Sequence
from typing import Any

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._providers import converse
from prefix_snapshot._providers.json_values import as_list, as_object
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.reply import Reply
from prefix_snapshot._providers.route import Route

ROUTE = re.compile(r"/model/.+/invoke(?:-with-response-stream)?$")
_EVENTS = ("contentBlockStart", "contentBlockDelta", "metadata")


def recognises(body: Json) -> bool:
    return "messages" in body and "schemaVersion" in body


def read_model(body: Json, route: Route) -> str:
    return converse.read_model(body, route)


def read(body: Json, route: Route, betas: str) -> Prompt | None:
    if "messages" not in body:
        return None
    messages = [
        {**message, "content": parts} if (parts := _points_apart(as_object(message).get("content"))) else message
        for message in as_list(body["messages"])
    ]
    system = _points_apart(body.get("system")) or body.get("system")
    return converse.read({**body, "system": system, "messages": messages}, route, betas)


def _points_apart(content: Any) -> list[Any] | None:
    """A cache point may sit in the block that it follows. None if none does."""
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
