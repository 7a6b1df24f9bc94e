"""OpenAI Responses."""

from collections.abc import Iterator

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._offline.answers import CREATED, Demands, ToolCall, Turn, pieces

REQUIRED: tuple[str, ...] = ()

_ECHOED: Json = {
    "instructions": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "previous_response_id": None,
    "tool_choice": "auto",
    "tools": [],
}


def demands(request: Json) -> Demands:
    tools = _functions(request.get("tools") or [])
    match request.get("tool_choice"):
        case {"type": "function", "name": name}:
            forced = {name: tools.get(name)}
        case {"type": "allowed_tools", "mode": "required", "tools": allowed}:
            forced = {name: tools.get(name) for name in _functions(allowed)}
        case "required":
            forced = tools
        case "none":
            tools = forced = {}
        case _:
            forced = {}
    output = (request.get("text") or {}).get("format") or {}
    schema = {"type": "object"} if output.get("type") == "json_object" else output.get("schema")
    return Demands(tools, forced, schema, warm_up=bool((request.get("prompt_cache_options") or {}).get("prewarm")))


def _functions(tools: list[Json]) -> Json:
    return {tool["name"]: tool.get("parameters") for tool in tools if tool.get("type") == "function"}


def document(request: Json, turn: Turn) -> Json:
    output: list[Json]
    match turn.answer:
        case ToolCall() as call:
            output = [{"type": "function_call", "id": f"fc_{turn.id}", "call_id": f"call_{turn.id}", **call._asdict()}]
        case None:
            output = []
        case text:
            part = {"type": "output_text", "text": text, "annotations": []}
            output = [{"type": "message", "id": f"msg_{turn.id}", "role": "assistant", "content": [part]}]
    return {
        "id": f"resp_{turn.id}",
        "object": "response",
        "created_at": CREATED,
        "model": turn.model,
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "output": [item | {"status": "completed"} for item in output],
        **{name: default if request.get(name) is None else request[name] for name, default in _ECHOED.items()},
        "usage": {
            "input_tokens": turn.usage.total,
            "input_tokens_details": {
                "cached_tokens": turn.usage.read,
                "cache_write_tokens": turn.usage.write,
                "cache_write_tokens_details": {
                    "ttl_30m_tokens": turn.usage.write - turn.long_write,
                    "ttl_12h_tokens": turn.long_write,
                },
            },
            "output_tokens": turn.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": turn.usage.total + turn.output_tokens,
        },
    }


def events(request: Json, document: Json) -> Iterator[Json]:
    opening: Json = document | {"status": "in_progress", "output": [], "usage": None}
    named: list[tuple[str, Json]] = [("created", {"response": opening}), ("in_progress", {"response": opening})]
    for index, item in enumerate(document["output"]):
        named += [(name, fields | {"output_index": index}) for name, fields in _item_events(item)]
    named.append(("completed", {"response": document}))
    for number, (name, fields) in enumerate(named):
        yield {"type": f"response.{name}", "sequence_number": number, **fields}


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    within = {"item_id": item["id"]}
    if item["type"] == "function_call":
        yield "output_item.added", {"item": item | {"status": "in_progress", "arguments": ""}}
        for piece in pieces(item["arguments"]):
            yield "function_call_arguments.delta", within | {"delta": piece}
        yield "function_call_arguments.done", within | {"name": item["name"], "arguments": item["arguments"]}
    else:
        [part] = item["content"]
        within["content_index"] = 0
        yield "output_item.added", {"item": item | {"status": "in_progress", "content": []}}
        yield "content_part.added", within | {"part": part | {"text": ""}}
        for piece in pieces(part["text"]):
            yield "output_text.delta", within | {"delta": piece, "logprobs": []}
        yield "output_text.done", within | {"text": part["text"], "logprobs": []}
        yield "content_part.done", within | {"part": part}
    yield "output_item.done", {"item": item}
