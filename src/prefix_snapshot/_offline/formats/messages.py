"""Anthropic Messages."""

import json
from collections.abc import Iterator

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._offline.answers import Demands, ToolCall, Turn, pieces

REQUIRED: tuple[str, ...] = ("messages", "max_tokens")


def demands(request: Json) -> Demands:
    tools = {tool["name"]: tool.get("input_schema") for tool in request.get("tools") or () if "input_schema" in tool}
    match request.get("tool_choice"):
        case {"type": "tool", "name": name}:
            forced = {name: tools.get(name)}
        case {"type": "any"}:
            forced = tools
        case {"type": "none"}:
            tools = forced = {}
        case _:
            forced = {}
    output = (request.get("output_config") or {}).get("format") or request.get("output_format") or {}
    return Demands(tools, forced, output.get("schema"), warm_up=request["max_tokens"] == 0)


def document(request: Json, turn: Turn) -> Json:
    content: list[Json]
    match turn.answer:
        case ToolCall(name, arguments):
            content = [{"type": "tool_use", "id": f"toolu_{turn.id}", "name": name, "input": json.loads(arguments)}]
            stop_reason = "tool_use"
        case None:
            content, stop_reason = [], "max_tokens"
        case text:
            content, stop_reason = [{"type": "text", "text": text}], "end_turn"
    return {
        "id": f"msg_{turn.id}",
        "type": "message",
        "role": "assistant",
        "model": turn.model,
        "content": content,
        "stop_reason": stop_reason,
        "stop_sequence": None,
        "usage": {
            "input_tokens": turn.usage.uncached,
            "cache_creation_input_tokens": turn.usage.write,
            "cache_read_input_tokens": turn.usage.read,
            "cache_creation": {
                "ephemeral_5m_input_tokens": turn.usage.write - turn.long_write,
                "ephemeral_1h_input_tokens": turn.long_write,
            },
            "output_tokens": turn.output_tokens,
        },
    }


def events(request: Json, document: Json) -> Iterator[Json]:
    usage = document["usage"]
    opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}
    yield {"type": "message_start", "message": document | opening}
    for index, block in enumerate(document["content"]):
        if block["type"] == "text":
            empty = block | {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
        else:
            empty = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in pieces(json.dumps(block["input"]))]
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": document["stop_reason"], "stop_sequence": None},
        "usage": {name: count for name, count in usage.items() if name != "cache_creation"},
    }
    yield {"type": "message_stop"}
