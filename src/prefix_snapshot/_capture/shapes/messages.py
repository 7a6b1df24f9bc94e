"""Reads a message as Chat Completions would carry it, from a dict, a tuple or an object of any wire format's shape."""

import json
import re
from enum import Enum
from typing import Any

from prefix_snapshot._capture.plain import MOCK_PLACEHOLDER, is_mock, plain
from prefix_snapshot._capture.recorder import Unreadable
from prefix_snapshot._capture.shapes.fields import SCALARS, field, has, held, is_list, is_text, require_rereadable
from prefix_snapshot._core.exchange import Json

_ROLES = {
    **{role: role for role in ("system", "developer", "user", "assistant", "tool")},
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "function": "tool",
}
_CLASS_NAME = re.compile(rf"({'|'.join(_ROLES)})(message|prompt)(chunk)?$", re.IGNORECASE)
_CONTENT = ("content", "parts", "text", "blocks")
MARKERS = ("cache_control", "prompt_cache_breakpoint")


def role_of(value: Any) -> str | None:
    """None for what is no message. A team member has a role too, but no content."""
    kind = type(value)
    if kind in SCALARS or kind is list:
        return None
    if kind is tuple:
        return _role(value[0]) if len(value) == 2 and (is_text(value[1]) or is_list(value[1])) else None
    if has(value, "role"):
        role = _role(field(value, "role"))
    elif kind is dict:
        role = _role(value.get("type"))
    else:
        named = _CLASS_NAME.search(kind.__name__)
        role = _role(held(value).get("type")) or (_role(named[1]) if named else None)
    return role if role and any(has(value, name) for name in (*_CONTENT, "tool_calls")) else None


def _role(name: Any) -> str | None:
    if issubclass(type(name), Enum):
        name = name.value if is_text(name.value) else name.name
    return _ROLES.get(name.lower()) if is_text(name) else None


def is_history(value: Any) -> bool:
    """By its ends, since it may be long."""
    if type(value) not in (list, tuple):
        value = list(value) if is_list(value) and not issubclass(type(value), range | memoryview) else ()
    return bool(value and (role_of(value[0]) or role_of(value[-1])))


def message(value: Any) -> Json:
    """Leaves out what applications keep beside a message, such as its time."""
    role = role_of(value)
    if role is None:
        return _other_item(value)
    if type(value) is tuple:
        return {"role": role, "content": content(value[1])}
    read = {"role": role, "content": content(field(value, *_CONTENT)), **_markers(value)}
    if is_list(calls := field(value, "tool_calls")) and calls:
        read["tool_calls"] = [_call(call) for call in calls]
    if is_text(answered := field(value, "tool_call_id")):
        read["tool_call_id"] = plain(answered)
    return read


def tool_call(name: Any, arguments: Any, call_id: Any) -> Json:
    text = plain(arguments) if is_text(arguments) else json.dumps(plain(arguments))
    return {"id": plain(call_id), "type": "function", "function": {"name": plain(name), "arguments": text}}


def _call(call: Any) -> Json:
    function = field(call, "function") or call
    return tool_call(field(function, "name"), field(function, "arguments", "args", "input"), field(call, "id"))


def _other_item(value: Any) -> Json:
    """An item of the Responses API, a role of the application's own, bare text, or an earlier mocked reply."""
    if is_mock(value):
        return {"role": "assistant", "content": MOCK_PLACEHOLDER}
    if is_text(value):
        return {"role": "user", "content": plain(value)}
    if has(value, "call_id") and has(value, "output"):
        answered = plain(field(value, "call_id"))
        return {"role": "tool", "tool_call_id": answered, "content": content(field(value, "output"))}
    if has(value, "call_id"):
        call = tool_call(field(value, "name"), field(value, "arguments"), field(value, "call_id"))
        return {"role": "assistant", "content": None, "tool_calls": [call]}
    if not (held(value) or any(has(value, name) for name in _CONTENT)):
        raise Unreadable(f"a message is a {type(value).__name__} with no role or content")
    return {"role": "assistant", "content": content(field(value, *_CONTENT, "output"))}


def content(value: Any) -> str | list[Json] | None:
    if value is None or is_text(value):
        return plain(value)  # type: ignore[no-any-return]
    require_rereadable(value, "content")
    return [_part(part) for part in (value if is_list(value) else [value]) if not has(part, "cachePoint")]


def _part(part: Any) -> Json:
    text = part if is_text(part) else field(part, "text")
    if is_text(text):
        return {"type": "text", "text": plain(text), **_markers(part)}
    copied = plain(part)
    return copied if isinstance(copied, dict) else {"type": "text", "text": str(copied)}


def _markers(value: Any) -> Json:
    fields = held(value)
    return {name: plain(fields[name]) for name in MARKERS if type(fields.get(name)) is dict}
