"""Adds text that changes with each request, where it spoils no cache entry."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

from prefix_snapshot.layout._blocks import (
    Json,
    has_breakpoints,
    is_converse,
    list_blocks,
    list_markers,
    mark_message,
    tag_context,
    takes_marker,
    to_dict,
    without_markers,
)
from prefix_snapshot.layout._request import detect_format, list_contents

_BYTES_PER_TOKEN = 4


def with_dynamic_context(request: Mapping[str, Any], context: str, *, budget: int = 256) -> dict[str, Any]:
    """Return the keyword arguments of a call with `context` added after everything that the provider caches.

    `request` is for Anthropic Messages, Chat Completions, Responses, Converse or Gemini. The context is wrapped in
    `<dynamic_context>` tags.
    It is paid in full on every call, so a `UserWarning` is given if it seems longer than `budget` tokens.
    Where Claude's thinking is sent back in later turns, use `append_context`.
    """
    detect_format(request)
    if not context.strip():
        return dict(request)
    tokens = len(context.encode(errors="replace")) // _BYTES_PER_TOKEN
    if tokens > budget:
        warnings.warn(
            f"The dynamic context is about {tokens} tokens, over the budget of {budget}, and is never cached. "
            "Move what does not change into the static prompt.",
            stacklevel=2,
        )

    return add_trailing_context(request, context)


def add_trailing_context(request: Mapping[str, Any], context: str) -> Json:
    text, wire_format = tag_context(context), detect_format(request)
    if wire_format == "gemini":
        return {
            **request,
            "contents": [*list_contents(request["contents"]), {"role": "user", "parts": [{"text": text}]}],
        }
    if wire_format == "converse":
        return {**request, "messages": _with_converse_context([*request["messages"]], text)}
    model = str(request.get("model", "")).lower()
    if wire_format == "anthropic" or (wire_format == "chat" and ("claude" in model or request.get("cache_control"))):
        return _with_anthropic_context(dict(request), text)
    return _with_openai_context(dict(request), text, model)


def append_context(messages: Iterable[Any], context: str) -> list[Any]:
    """Return Claude's `messages` with `context` at the end of the user's turn. Keep the result as the history.

    Newer models refuse a thinking block once any text before it has changed, so a context that was sent has to stay.
    """
    history = list(messages)
    if not context.strip():
        return history
    roles = [to_dict(message).get("role") for message in history]
    end = max((index + 1 for index, role in enumerate(roles) if role not in ("system", "developer")), default=0)
    if not end or roles[end - 1] == "assistant":
        raise ValueError("messages must end with the user's turn: a question or tool results")
    if is_converse(history):
        return _with_converse_context(history, tag_context(context))
    return [*_ending_in(history[:end], tag_context(context)), *history[end:]]


def _ending_in(messages: list[Any], text: str) -> list[Any]:
    block = {"type": "text", "text": text}
    if messages and (last := to_dict(messages[-1])).get("role") == "user":
        return [*messages[:-1], last | {"content": [*list_blocks(last.get("content")), block]}]
    return [*messages, {"role": "user", "content": [block]}]


def _with_converse_context(messages: list[Any], text: str) -> list[Any]:
    """Converse takes no two user messages in a row, so the context joins the last one."""
    last = max((index for index, message in enumerate(messages) if message["role"] == "user"), default=None)
    if last is None:
        return [{"role": "user", "content": [{"text": text}]}, *messages]
    joined = {**messages[last], "content": [*messages[last]["content"], {"text": text}]}
    return [*messages[:last], joined, *messages[last + 1 :]]


def _with_anthropic_context(request: Json, text: str) -> Json:
    messages = [to_dict(message) for message in request["messages"]]
    asking = [index for index, message in enumerate(messages) if message.get("role") in ("user", "tool")]
    end = asking[-1] + 1 if asking else len(messages)
    head, tail = messages[:end], messages[end:]

    # Automatic caching, or a marker on a prefill, would cache the context. Such a marker moves ahead of it.
    late = [*list_markers(tail), request.pop("cache_control", None)]
    if marker := next(filter(None, late), None):
        for message in reversed(head):
            if mark_message(message, marker):
                break
    return request | {"messages": [*_ending_in(head, text), *map(without_markers, tail)]}


def _with_openai_context(request: Json, text: str, model: str) -> Json:
    key, text_type = ("messages", "text") if "messages" in request else ("input", "input_text")
    given = request[key]
    items = [{"role": "user", "content": given}] if isinstance(given, str) else list(given)
    if not has_breakpoints(model):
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
        if field and (parts := list_blocks(item.get(field), text_type)) and takes_marker(parts[-1]):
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
