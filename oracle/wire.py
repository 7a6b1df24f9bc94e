"""Writes a request in each wire format, noting the path at which each part lands."""

import json
from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple

from oracle.conversation import Json, Part, Request

MARKER = {"cache_control": {"type": "ephemeral"}}


class Wire(NamedTuple):
    body: Json
    paths: list[str]
    """One for each part, in order."""


def messages(request: Request) -> Wire:
    tools = [_tool(part, "input_schema") for part in _of(request, "tool")]
    system = [_text(part, "text") for part in _of(request, "system")]
    system[-1] |= MARKER
    paths = [*_numbered("tools", tools), *_numbered("system", system)]
    turns: list[Json] = []
    for speaks, group in groupby(request.parts[len(paths) :], lambda part: part.kind in ("assistant", "call")):
        parts = list(group)
        blocks = [_messages_block(request, part) for part in parts]
        plain = len(parts) == 1 and blocks[0]["type"] == "text" and "blocks" not in request.style
        place = f"messages[{len(turns)}].content"
        paths += [place] if plain else _numbered(place, blocks)
        turns.append({"role": "assistant" if speaks else "user", "content": parts[0].tail if plain else blocks})
    body = {"max_tokens": 1, "tools": tools, "system": system, "messages": turns, **MARKER}
    if "blocks" in request.style:
        turns[-1]["content"][-1] |= {"cache_control": body.pop("cache_control")}
    styles = {
        "limits": {"max_tokens": 2, "stop_sequences": ["END"], "metadata": {"user_id": "someone"}},
        "effort": {"output_config": {"effort": "low"}},
    }
    return Wire(_styled(request, body, styles), paths)


def chat(request: Request) -> Wire:
    tools = [{"type": "function", "function": _tool(part, "parameters")} for part in _of(request, "tool")]
    paths = _numbered("tools", tools)
    turns: list[Json] = []
    for part in request.parts[len(tools) :]:
        if part.kind == "call":
            if "tool_calls" not in turns[-1]:
                turns.append({"role": "assistant", "content": None, "tool_calls": []})
            calls = turns[-1]["tool_calls"]
            paths.append(f"messages[{len(turns) - 1}].tool_calls[{len(calls)}]")
            calls.append({"id": part.tail, "type": "function", "function": _function(request, part)})
        else:
            speaker = {"role": "tool", "tool_call_id": part.name} if part.kind == "result" else {"role": part.kind}
            listed = "blocks" in request.style and part.kind != "result"
            paths.append(f"messages[{len(turns)}].content" + "[0]" * listed)
            turns.append({**speaker, "content": _content(request, part, "text")})
    styles = {
        "limits": {"max_completion_tokens": 2, "temperature": 0.5, "metadata": {"run": "1"}},
        "effort": {"reasoning_effort": "low"},
    }
    return Wire(_styled(request, {"max_completion_tokens": 1, "tools": tools, "messages": turns}, styles), paths)


def responses(request: Request) -> Wire:
    tools = [{"type": "function", **_tool(part, "parameters")} for part in _of(request, "tool")]
    instructions, *history = request.parts[len(tools) :]
    paths = [*_numbered("tools", tools), "instructions"]
    items: list[Json] = []
    for index, part in enumerate(history):
        content = _content(request, part, "output_text" if part.kind == "assistant" else "input_text")
        if part.kind == "call":
            item, place = {"type": "function_call", "call_id": part.tail, **_function(request, part)}, ""
        elif part.kind == "result":
            item, place = {"type": "function_call_output", "call_id": part.name, "output": content}, ""
        else:
            item = {"type": "message", "role": part.kind, "content": content}
            place = ".content[0]" if "blocks" in request.style else ".content"
        items.append(item)
        paths.append(f"input[{index}]{place}")
    body = {"max_output_tokens": 1, "tools": tools, "instructions": instructions.tail, "input": items}
    styles = {
        "limits": {"max_output_tokens": 2, "temperature": 0.5, "metadata": {"run": "1"}},
        "effort": {"reasoning": {"effort": "low"}},
    }
    return Wire(_styled(request, body, styles), paths)


FORMATS: dict[str, Callable[[Request], Wire]] = {"messages": messages, "chat": chat, "responses": responses}


def _messages_block(request: Request, part: Part) -> Json:
    if part.kind == "call":
        return {"type": "tool_use", "id": part.tail, "name": part.name, "input": part.data}
    if part.kind == "result":
        return {"type": "tool_result", "tool_use_id": part.name, "content": _content(request, part, "text")}
    return _text(part, "text")


def _tool(part: Part, schema_key: str) -> Json:
    deferral = {"defer_loading": True} if part.deferred else {}
    return {"name": part.name, "description": part.tail, schema_key: part.data, **deferral}


def _function(request: Request, part: Part) -> Json:
    separators = (",", ":") if "compact arguments" in request.style else None
    return {"name": part.name, "arguments": json.dumps(part.data, separators=separators)}


def _text(part: Part, block_type: str) -> Json:
    return {"type": block_type, "text": part.tail}


def _content(request: Request, part: Part, block_type: str) -> str | list[Json]:
    return [_text(part, block_type)] if "blocks" in request.style else part.tail


def _styled(request: Request, body: Json, styles: dict[str, Any]) -> Json:
    for style in request.style & styles.keys():
        body = body | styles[style]
    return _envelopes_reversed(body) if "reversed envelopes" in request.style else body


def _envelopes_reversed(members: Json) -> Json:
    def inside(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [inside("", element) for element in value]
        is_content = key in ("input_schema", "parameters", "input")
        return _envelopes_reversed(value) if isinstance(value, dict) and not is_content else value

    return {key: inside(key, value) for key, value in reversed(members.items())}


def _of(request: Request, kind: str) -> list[Part]:
    return [part for part in request.parts if part.kind == kind]


def _numbered(name: str, elements: list[Json]) -> list[str]:
    return [f"{name}[{index}]" for index in range(len(elements))]
