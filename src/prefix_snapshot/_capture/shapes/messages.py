"""Converts a message to the Chat Completions format, from a dict, tuple or object in any provider's format."""

import json
import re
from enum import Enum
from typing import Any

from prefix_snapshot._capture.json_data import MOCK_PLACEHOLDER, is_mock, to_json_data
from prefix_snapshot._capture.recorder import UnreadableRequestError
from prefix_snapshot._capture.shapes.fields import (
    SCALARS,
    get_field,
    get_stored_fields,
    has_field,
    is_list,
    is_text,
    peek_field,
    require_rereadable,
)
from prefix_snapshot._core.exchange import Json

_ROLES = {
    **{role: role for role in ("system", "developer", "user", "assistant", "tool")},
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "function": "tool",
}
_CLASS_NAME = re.compile(rf"({'|'.join(_ROLES)})(message|prompt)(chunk)?$", re.IGNORECASE)
_CONTENT_FIELDS = ("content", "parts", "text", "blocks")
CACHE_MARKER_FIELDS = ("cache_control", "prompt_cache_breakpoint")


def get_role(value: Any) -> str | None:
    """Return the message's role, or None if the value is not a message.

    A role alone is not enough: a record of a team member has a role too, but no content.
    """
    value_type = type(value)
    if value_type in SCALARS or value_type is list:
        return None
    if value_type is tuple:
        return _normalize_role(value[0]) if len(value) == 2 and (is_text(value[1]) or is_list(value[1])) else None
    if (stated_role := peek_field(value, "role")) is not None:
        role = _normalize_role(stated_role)
    elif value_type is dict:
        role = _normalize_role(value.get("type"))
    else:
        class_name_match = _CLASS_NAME.search(value_type.__name__)
        role = _normalize_role(get_stored_fields(value).get("type")) or (
            _normalize_role(class_name_match[1]) if class_name_match else None
        )
    return role if role and any(has_field(value, name) for name in (*_CONTENT_FIELDS, "tool_calls")) else None


def _normalize_role(name: Any) -> str | None:
    if issubclass(type(name), Enum):
        name = name.value if is_text(name.value) else name.name
    return _ROLES.get(name.lower()) if is_text(name) else None


def is_history(value: Any) -> bool:
    """Return whether the value is a list of messages. Only the ends are checked, since a history may be long."""
    if type(value) not in (list, tuple):
        value = list(value) if is_list(value) and not issubclass(type(value), range | memoryview) else ()
    return bool(value and (get_role(value[0]) or get_role(value[-1])))


def read_message(value: Any) -> Json:
    """Return the value as a Chat Completions message, without application data such as a timestamp."""
    role = get_role(value)
    if role is None:
        return _read_item_without_role(value)
    if type(value) is tuple:
        return {"role": role, "content": read_content(value[1])}
    converted = {
        "role": role,
        "content": read_content(get_field(value, *_CONTENT_FIELDS)),
        **_read_cache_markers(value),
    }
    if is_list(calls := get_field(value, "tool_calls")) and calls:
        converted["tool_calls"] = [_read_tool_call(call) for call in calls]
    if is_text(call_id := get_field(value, "tool_call_id")):
        converted["tool_call_id"] = to_json_data(call_id)
    return converted


def build_tool_call(name: Any, arguments: Any, call_id: Any) -> Json:
    text = to_json_data(arguments) if is_text(arguments) else json.dumps(to_json_data(arguments))
    return {
        "id": to_json_data(call_id),
        "type": "function",
        "function": {"name": to_json_data(name), "arguments": text},
    }


def _read_tool_call(call: Any) -> Json:
    function = get_field(call, "function") or call
    return build_tool_call(
        get_field(function, "name"), get_field(function, "arguments", "args", "input"), get_field(call, "id")
    )


def _read_item_without_role(value: Any) -> Json:
    """Return a message for a history item that has no known role.

    The item may be a Responses API item, a message with a custom role, bare text, or an earlier mocked reply.
    """
    if is_mock(value):
        return {"role": "assistant", "content": MOCK_PLACEHOLDER}
    if is_text(value):
        return {"role": "user", "content": to_json_data(value)}
    if has_field(value, "call_id") and has_field(value, "output"):
        call_id = to_json_data(get_field(value, "call_id"))
        return {"role": "tool", "tool_call_id": call_id, "content": read_content(get_field(value, "output"))}
    if has_field(value, "call_id"):
        call = build_tool_call(get_field(value, "name"), get_field(value, "arguments"), get_field(value, "call_id"))
        return {"role": "assistant", "content": None, "tool_calls": [call]}
    if not (get_stored_fields(value) or any(has_field(value, name) for name in _CONTENT_FIELDS)):
        raise UnreadableRequestError(f"a message is a {type(value).__name__} with no role or content")
    return {"role": "assistant", "content": read_content(get_field(value, *_CONTENT_FIELDS, "output"))}


def read_content(value: Any) -> str | list[Json] | None:
    """Return message content as text or as a list of parts, without Bedrock's `cachePoint` blocks."""
    if value is None or is_text(value):
        return to_json_data(value)  # type: ignore[no-any-return]
    require_rereadable(value, "content")
    return [
        _read_content_part(part) for part in (value if is_list(value) else [value]) if not has_field(part, "cachePoint")
    ]


def _read_content_part(part: Any) -> Json:
    text = part if is_text(part) else get_field(part, "text")
    if is_text(text):
        return {"type": "text", "text": to_json_data(text), **_read_cache_markers(part)}
    copied = to_json_data(part)
    return copied if isinstance(copied, dict) else {"type": "text", "text": str(copied)}


def _read_cache_markers(value: Any) -> Json:
    fields = get_stored_fields(value)
    return {name: to_json_data(fields[name]) for name in CACHE_MARKER_FIELDS if type(fields.get(name)) is dict}
