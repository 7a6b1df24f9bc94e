"""Puts markers on a system prompt and on a history."""

import re
from collections.abc import Iterable
from typing import Any, Literal

from prefix_snapshot.layout._blocks import (
    OPEN_TAG,
    Json,
    from_converse,
    is_converse,
    list_blocks,
    list_markers,
    make_marker,
    mark_message,
    to_converse,
    to_dict,
    without_markers,
)

# What matches is dropped. The tag is in a lookahead, so that it stays with its closing tag.
_BOUNDARY = re.compile(rf"__GEODE_PROMPT_CACHE_BOUNDARY__|^(?=[ \t]*{OPEN_TAG}[ \t]*\r?$)", re.MULTILINE)
_MAX_MARKERS = 4


def split_system(
    text: str,
    *,
    boundary: str | re.Pattern[str] = _BOUNDARY,
    ttl: Literal["5m", "1h"] | None = None,
    keep_dynamic: bool = True,
) -> list[Any]:
    """Split a system prompt into Anthropic system blocks: a marked static one, and an unmarked dynamic one.

    The cut is at the first `boundary`: by default `__GEODE_PROMPT_CACHE_BOUNDARY__`, which is dropped, or
    `<dynamic_context>` on a line of its own, which is kept. Whatever a boundary of your own matches is dropped, and so
    is whitespace around the cut. With no boundary all the text is static. A blank half gives no block.
    """
    if not boundary:
        raise ValueError("boundary must not be empty")
    pattern = re.compile(re.escape(boundary)) if isinstance(boundary, str) else boundary
    static, dynamic = text, ""
    if cut := pattern.search(text):
        static, dynamic = text[: cut.start()].rstrip(), pattern.sub("", text[cut.start() :]).lstrip()

    blocks = []
    if static.strip():
        blocks.append({"type": "text", "text": static, "cache_control": make_marker(ttl)})
    if dynamic and keep_dynamic:
        blocks.append({"type": "text", "text": dynamic})
    return blocks


def mark_recent_messages(
    messages: Iterable[Any],
    *,
    count: int = 3,
    ttl: Literal["5m", "1h"] | None = None,
    system: str | Iterable[Any] | None = None,
    tools: Iterable[Any] | None = None,
) -> list[Any]:
    """Return `messages` with a `cache_control` marker at the end of each of the last `count` non-system ones.

    Older markers are removed, except in leading system messages. Empty text, thinking and `<dynamic_context>` blocks
    are passed over. Given the request's `system` and `tools`, their markers count toward the limit of four, and a
    five-minute marker among them shortens `ttl`, since Anthropic refuses a longer one after it. Messages for
    Bedrock's Converse API get a `cachePoint` instead.
    """
    if count < 0:
        raise ValueError(f"count must not be negative, got {count}")
    result = [to_dict(message) for message in messages]
    if is_converse(result):
        result = [message | {"content": from_converse(message["content"])} for message in result]
        system = from_converse(list_blocks(system))
        result = _mark_recent(result, count, ttl, system, from_converse(tools or ()))
        return [message | {"content": to_converse(message["content"])} for message in result]
    return _mark_recent(result, count, ttl, system, tools)


def _mark_recent(
    result: list[Json], count: int, ttl: str | None, system: str | Iterable[Any] | None, tools: Iterable[Any] | None
) -> list[Json]:
    turns = [index for index, message in enumerate(result) if message.get("role") not in ("system", "developer")]
    start = turns[0] if turns else len(result)
    earlier = list_markers([*(tools or ()), *list_blocks(system), *result[:start]])
    if ttl == "1h" and any(marker.get("ttl") != "1h" for marker in earlier):
        ttl = "5m"
    marker = make_marker(ttl)

    result[start:] = map(without_markers, result[start:])
    free = _MAX_MARKERS - len(earlier)
    for index in turns[::-1][:count]:
        if free > 0 and mark_message(result[index], marker):
            free -= 1
    return result
