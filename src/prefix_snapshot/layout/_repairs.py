"""Repairs that take the keyword arguments of a call, and return better ones. A format without the means stays."""

from collections.abc import Mapping
from typing import Any, Literal

from prefix_snapshot.layout._blocks import Json, is_context, list_markers, make_marker, takes_marker, without_markers
from prefix_snapshot.layout._request import EditableMessage, EditableRequest

_DECLARATIONS = ("functionDeclarations", "function_declarations")


def place_markers(
    request: Mapping[str, Any],
    *,
    static: bool = True,
    history: bool = True,
    system_blocks: int | None = None,
    shared_blocks: int = 0,
    skip_last: int = 0,
) -> Json:
    """Return the request with all its markers placed anew, at the lifetime that its first marker had.

    `static` marks the end of the first `system_blocks` system blocks, by default those ahead of `<dynamic_context>`.
    `shared_blocks` marks the end of that many message blocks, such as examples that every conversation opens with.
    `history` marks the newest message, but for its `skip_last` blocks that the next request will not send again.
    """
    editable = EditableRequest(request)
    places = editable.list_marked_places()
    old_markers = [*list_markers(places), *filter(None, [request.get("cache_control")])]
    if not _takes_markers(editable, bool(old_markers)):
        return dict(request)
    editable.fields.pop("cache_control", None)
    for place in places:
        if list_markers([place]):
            unmarked = without_markers(place)
            place.clear()
            place.update(unmarked)

    targets = [_find_static_end(editable, system_blocks)] if static else []
    blocks = [(message, block) for message in editable.history for block in message.blocks]
    targets.append(_find_last_markable(editable, blocks[:shared_blocks]))
    if history:
        kept = blocks[: max(len(blocks) - skip_last, 0)]
        # A marker looks back only so far, so the place that the request before had marked is marked too.
        targets += [
            _find_last_markable(editable, kept),
            _find_last_markable(editable, _before_last_reply(editable, kept)),
        ]
    if editable.uses_openai_markers:
        marker: Json = {"mode": "explicit"}
        # By itself, the model also writes an entry at the end of the last message.
        if not history or skip_last:
            editable.fields["prompt_cache_options"] = {
                **(request.get("prompt_cache_options") or {}),
                "mode": "explicit",
            }
    else:
        marker = make_marker("1h" if old_markers and old_markers[0].get("ttl") == "1h" else None)
    for target in filter(None, targets):
        target["cache_control"] = dict(marker)
    return editable.build()


def set_ttl(request: Mapping[str, Any], ttl: Literal["5m", "1h"]) -> Json:
    """Return the request with that lifetime on each of Claude's markers."""
    editable, marker = EditableRequest(request), make_marker(ttl)
    if editable.uses_openai_markers or editable.format == "gemini":
        return dict(request)

    def renew(node: Json) -> Json:
        if node.get("cache_control"):
            kept = {key: value for key, value in node["cache_control"].items() if key != "ttl"}
            node["cache_control"] = kept if ttl == "5m" else kept | marker
        if isinstance(node.get("content"), list):
            node["content"] = [renew(dict(child)) if isinstance(child, Mapping) else child for child in node["content"]]
        return node

    for place in (editable.fields, *editable.list_marked_places()):
        renew(place)
    return editable.build()


def sort_tools(request: Mapping[str, Any]) -> Json:
    """Return the request with its tools in the order of their names. A marker keeps its place in the list."""
    editable = EditableRequest(request)
    if not editable.tools:
        return dict(request)
    markers = [tool.pop("cache_control", None) if isinstance(tool, dict) else None for tool in editable.tools]
    for tool in editable.tools:
        for key in _DECLARATIONS if isinstance(tool, dict) else ():
            tool.update({key: sorted(tool[key], key=_name_tool)} if tool.get(key) else {})
    editable.tools.sort(key=_name_tool)
    for tool, marker in zip(editable.tools, markers, strict=True):
        if marker:
            tool["cache_control"] = marker
    return editable.build()


def trim_in_batches(request: Mapping[str, Any], window: int, *, keep_first: int = 0) -> Json:
    """Take a request with the whole history, and return one with at least its last `window` messages.

    The history grows to twice the window and is then cut back, so its start stays the same for many turns. The first
    `keep_first` messages always stay. The cut never parts a tool call from its result.
    """
    if window < 1 or keep_first < 0:
        raise ValueError(f"window must be above zero and keep_first not below, got {window} and {keep_first}")
    editable = EditableRequest(request)
    pinned, rest = editable.history[:keep_first], editable.history[keep_first:]
    spare = max(len(rest) - window, 0)
    start = spare - spare % (window + window % 2)
    while start and not _can_follow(pinned, rest, start):
        start -= 1
    editable.history = [*pinned, *rest[start:]]
    return editable.build()


def _can_follow(pinned: list[EditableMessage], rest: list[EditableMessage], start: int) -> bool:
    """A history opens with a question. Behind a question that stays, it goes on with a reply."""
    if pinned and pinned[-1].role == "user":
        return rest[start].role in ("assistant", "") and rest[start - 1].role in ("user", "tool")
    return rest[start].role == "user" and not rest[start].holds_result


def _takes_markers(request: EditableRequest, has_markers: bool) -> bool:
    if request.format == "gemini":
        return False
    is_known = any(name in request.model for name in ("claude", "amazon.nova")) or "anthropic_version" in request.fields
    return is_known or has_markers or request.uses_openai_markers


def _find_static_end(request: EditableRequest, system_blocks: int | None) -> Json | None:
    blocks = [block for message in request.system for block in message.blocks]
    if system_blocks is None:
        system_blocks = next((index for index, block in enumerate(blocks) if is_context(block.get("text", ""))), None)
    skipped = len(request.system[0].blocks) if request.has_instructions else 0
    if last := next(filter(takes_marker, reversed(blocks[skipped:system_blocks])), None):
        return last
    # Only Claude takes a marker on a tool, and not on one that is loaded later.
    is_markable = not request.uses_openai_markers and "amazon.nova" not in request.model
    tools = [tool for tool in request.tools if isinstance(tool, dict) and not tool.get("defer_loading")]
    return tools[-1] if tools and is_markable else None


def _find_last_markable(request: EditableRequest, blocks: list[tuple[EditableMessage, Json]]) -> Json | None:
    """OpenAI takes no marker on what the model wrote."""
    for message, block in reversed(blocks):
        if takes_marker(block) and not (
            request.uses_openai_markers and message.role not in ("user", "tool", "system", "developer")
        ):
            return block
    return None


def _before_last_reply(
    request: EditableRequest, blocks: list[tuple[EditableMessage, Json]]
) -> list[tuple[EditableMessage, Json]]:
    """A reply that only calls tools may have no block, so this goes by the messages."""
    history = request.history[: request.history.index(blocks[-1][0])] if blocks else []
    for is_reply in False, True:
        while history and (history[-1].role in ("assistant", "")) == is_reply:
            history.pop()
    return blocks[: sum(len(message.blocks) for message in history)]


def _name_tool(tool: Any) -> str:
    if not isinstance(tool, Mapping):
        return str(getattr(tool, "name", None) or getattr(tool, "__name__", ""))
    inner = tool.get("function") or tool.get("toolSpec") or tool.get("custom") or tool
    declarations = next(filter(None, map(tool.get, _DECLARATIONS)), None)
    return (
        _name_tool(declarations[0])
        if declarations
        else str(inner.get("name") or inner.get("server_label") or inner.get("type") or [*inner])
    )
