"""Lay a request out so that the provider's prompt cache can do its work.

For production code: this module needs the standard library only. No function changes its arguments, though a result
may share unchanged blocks with them. Results are typed loosely, so that they fit each SDK's stable and beta parameters.
"""

import re
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Literal

__all__ = ["append_context", "mark_recent_messages", "split_system", "with_dynamic_context"]

_Json = dict[str, Any]

_OPEN, _CLOSE = "<dynamic_context>", "</dynamic_context>"
# What matches is dropped. The tag is in a lookahead, so that it stays with its closing tag.
_BOUNDARY = re.compile(rf"__GEODE_PROMPT_CACHE_BOUNDARY__|^(?=[ \t]*{_OPEN}[ \t]*\r?$)", re.MULTILINE)
_MAX_MARKERS = 4
_TAKES_NO_MARKER = {"thinking", "redacted_thinking", "fallback", "mcp_tool_listing"}
_BYTES_PER_TOKEN = 4
# Azure spells GPT-3.5 as gpt-35.
_GPT_VERSION = re.compile(r"gpt-(?!35)(\d+)(?:\.(\d+))?")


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
        blocks.append({"type": "text", "text": static, "cache_control": _marker(ttl)})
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
    five-minute marker among them shortens `ttl`, since Anthropic refuses a longer one after it.
    """
    if count < 0:
        raise ValueError(f"count must not be negative, got {count}")
    result = [_plain(message) for message in messages]
    turns = [index for index, message in enumerate(result) if message.get("role") not in ("system", "developer")]
    start = turns[0] if turns else len(result)
    earlier = _markers([*(tools or ()), *_blocks(system), *result[:start]])
    if ttl == "1h" and any(marker.get("ttl") != "1h" for marker in earlier):
        ttl = "5m"
    marker = _marker(ttl)

    result[start:] = map(_unmarked, result[start:])
    free = _MAX_MARKERS - len(earlier)
    for index in turns[::-1][:count]:
        if free > 0 and _mark(result[index], marker):
            free -= 1
    return result


def with_dynamic_context(request: Mapping[str, Any], context: str, *, budget: int = 256) -> dict[str, Any]:
    """Return the keyword arguments of a call with `context` added after everything that the provider caches.

    `request` is for Anthropic Messages, Chat Completions or Responses. The context is wrapped in `<dynamic_context>`
    tags. It is paid in full on every call, so a `UserWarning` is given if it seems longer than `budget` tokens.
    Where Claude's thinking is sent back in later turns, use `append_context`.
    """
    if "messages" not in request and "input" not in request:
        raise ValueError('request must hold the keyword arguments of a call, with "messages" or "input" among them')
    if not context.strip():
        return dict(request)
    tokens = len(context.encode(errors="replace")) // _BYTES_PER_TOKEN
    if tokens > budget:
        warnings.warn(
            f"The dynamic context is about {tokens} tokens, over the budget of {budget}, and is never cached. "
            "Move what does not change into the static prompt.",
            stacklevel=2,
        )

    text = _tagged(context)
    model = str(request.get("model", "")).lower()
    if "messages" in request and ("claude" in model or "system" in request or request.get("cache_control")):
        return _with_anthropic_context(dict(request), text)
    return _with_openai_context(dict(request), text, model)


def append_context(messages: Iterable[Any], context: str) -> list[Any]:
    """Return Claude's `messages` with `context` at the end of the user's turn. Keep the result as the history.

    Newer models refuse a thinking block once any text before it has changed, so a context that was sent has to stay.
    """
    history = list(messages)
    if not context.strip():
        return history
    roles = [_plain(message).get("role") for message in history]
    end = max((index + 1 for index, role in enumerate(roles) if role not in ("system", "developer")), default=0)
    if not end or roles[end - 1] == "assistant":
        raise ValueError("messages must end with the user's turn: a question or tool results")
    return [*_ending_in(history[:end], _tagged(context)), *history[end:]]


def _tagged(context: str) -> str:
    return context.strip() if _is_context(context) else f"{_OPEN}\n{context}\n{_CLOSE}"


def _ending_in(messages: list[Any], text: str) -> list[Any]:
    block = {"type": "text", "text": text}
    if messages and (last := _plain(messages[-1])).get("role") == "user":
        return [*messages[:-1], last | {"content": [*_blocks(last.get("content")), block]}]
    return [*messages, {"role": "user", "content": [block]}]


def _with_anthropic_context(request: _Json, text: str) -> _Json:
    messages = [_plain(message) for message in request["messages"]]
    asking = [index for index, message in enumerate(messages) if message.get("role") in ("user", "tool")]
    end = asking[-1] + 1 if asking else len(messages)
    head, tail = messages[:end], messages[end:]

    # Automatic caching, or a marker on a prefill, would cache the context. Such a marker moves ahead of it.
    late = [*_markers(tail), request.pop("cache_control", None)]
    if marker := next(filter(None, late), None):
        for message in reversed(head):
            if _mark(message, marker):
                break
    return request | {"messages": [*_ending_in(head, text), *map(_unmarked, tail)]}


def _with_openai_context(request: _Json, text: str, model: str) -> _Json:
    key, text_type = ("messages", "text") if "messages" in request else ("input", "input_text")
    given = request[key]
    items = [{"role": "user", "content": given}] if isinstance(given, str) else list(given)
    version = _GPT_VERSION.search(model)
    if not version or (int(version[1]), int(version[2] or 0)) < (5, 6):
        # Compatible hosts may lack the developer role, or hoist system messages to the front.
        return request | {key: [*items, {"role": "user", "content": text}]}

    # What the model wrote takes no marker, so the SDK's objects stay as they are.
    items = [dict(item) if isinstance(item, Mapping) else item for item in items]
    last = _set_breakpoint(items, text_type)
    if (request.get("prompt_cache_options") or {}).get("mode") == "explicit":
        # This mode looks for entries at markers only, so the previous request's marker has to be there too.
        replies = [index for index, item in enumerate(items[:last]) if not _input_field(item)]
        _set_breakpoint(items[: max(replies, default=0)], text_type)
    # Unlike a user message, a final developer message gets no implicit breakpoint, which would be paid and never read.
    return request | {key: [*items, {"role": "developer", "content": text}]}


def _set_breakpoint(items: list[Any], text_type: str) -> int:
    """Put OpenAI's marker on the last part that takes one, and return the index of its item."""
    for index in reversed(range(len(items))):
        item = items[index]
        field = _input_field(item)
        if field and (parts := _blocks(item.get(field), text_type)) and _takes_marker(parts[-1]):
            parts[-1].setdefault("prompt_cache_breakpoint", {"mode": "explicit"})
            item[field] = parts
            return index
    return 0


def _input_field(item: Any) -> str | None:
    """Where an OpenAI item keeps parts that take a marker."""
    if not isinstance(item, Mapping):
        return None
    if item.get("type") in ("function_call_output", "custom_tool_call_output"):
        return "output"
    return "content" if item.get("role") in ("system", "developer", "user", "tool") else None


def _marker(ttl: str | None) -> _Json:
    if ttl not in (None, "5m", "1h"):
        raise ValueError(f'ttl must be "5m" or "1h", got {ttl!r}')
    return {"type": "ephemeral", "ttl": ttl} if ttl else {"type": "ephemeral"}


def _mark(message: _Json, marker: Mapping[str, Any]) -> bool:
    """Put Anthropic's marker on the last block that takes one, and say whether there is such a block."""
    blocks = _blocks(message.get("content"))
    for block in reversed(blocks):
        if _takes_marker(block):
            block["cache_control"] = block.get("cache_control") or dict(marker)
            message["content"] = blocks
            return True
    return False


def _takes_marker(block: _Json) -> bool:
    if block.get("type") in ("text", "input_text"):
        return bool(block["text"].strip()) and not _is_context(block["text"])
    return block.get("type") not in _TAKES_NO_MARKER


def _is_context(text: str) -> bool:
    return text.lstrip().startswith(_OPEN) and text.rstrip().endswith(_CLOSE)


def _markers(nodes: Iterable[Any]) -> list[_Json]:
    found = []
    for node in map(_plain, nodes):
        if isinstance(node.get("content"), list | tuple):
            found += _markers(node["content"])
        if node.get("cache_control"):
            found.append(node["cache_control"])
    return found


def _unmarked(original: Any) -> _Json:
    """Follows content only: a `cache_control` key inside tool arguments is data."""
    node = _plain(original)
    node.pop("cache_control", None)
    if isinstance(node.get("content"), list | tuple):
        node["content"] = [_unmarked(child) for child in node["content"]]
    if isinstance(node.get("source"), Mapping):
        node["source"] = _unmarked(node["source"])
    return node


def _blocks(content: Any, text_type: str = "text") -> list[_Json]:
    if isinstance(content, str):
        return [{"type": text_type, "text": content}] if content else []
    return [_plain(block) for block in content or ()]


def _plain(value: Any) -> _Json:
    """A shallow copy. An SDK object becomes what the SDK would send for it."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):
        excluded = getattr(value, "__api_exclude__", None)
        return dict(value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=excluded))
    # A tool runner's tool, or the block that a test's fake client replied with.
    return dict(value.to_dict() if hasattr(value, "to_dict") else vars(value))
