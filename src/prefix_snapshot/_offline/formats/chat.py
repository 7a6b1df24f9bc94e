"""OpenAI Chat Completions."""

from collections.abc import Iterator

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._offline.answers import CREATED, Demands, ToolCall, Turn, pieces

REQUIRED: tuple[str, ...] = ("messages",)


def demands(request: Json) -> Demands:
    tools = _functions(request.get("tools") or [])
    match request.get("tool_choice"):
        case {"type": "function", "function": {"name": name}}:
            forced = {name: tools.get(name)}
        case {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": allowed}}:
            forced = {name: tools.get(name) for name in _functions(allowed)}
        case "required":
            forced = tools
        case "none":
            tools = forced = {}
        case _:
            forced = {}
    match request.get("response_format"):
        case {"json_schema": {"schema": schema}}:
            return Demands(tools, forced, schema)
        case {"type": "json_object" | "json_schema"}:
            return Demands(tools, forced, {"type": "object"})
    return Demands(tools, forced, None)


def _functions(tools: list[Json]) -> Json:
    return {tool["function"]["name"]: tool["function"].get("parameters") for tool in tools if "function" in tool}


def document(request: Json, turn: Turn) -> Json:
    message: Json = {"role": "assistant", "content": turn.answer, "refusal": None}
    finish_reason = "stop"
    if isinstance(turn.answer, ToolCall):
        call = {"id": f"call_{turn.id}", "type": "function", "function": turn.answer._asdict()}
        message |= {"content": None, "tool_calls": [call]}
        finish_reason = "tool_calls"
    choices = [
        {"index": index, "message": message, "logprobs": None, "finish_reason": finish_reason}
        for index in range(request.get("n") or 1)
    ]
    output_tokens = turn.output_tokens * len(choices)
    return {
        "id": f"chatcmpl-{turn.id}",
        "object": "chat.completion",
        "created": CREATED,
        "model": turn.model,
        "choices": choices,
        "usage": {
            "prompt_tokens": turn.usage.total,
            "completion_tokens": output_tokens,
            "total_tokens": turn.usage.total + output_tokens,
            "prompt_tokens_details": {"cached_tokens": turn.usage.read, "cache_write_tokens": turn.usage.write},
        },
    }


def events(request: Json, document: Json) -> Iterator[Json]:
    chunk = {name: document[name] for name in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    for choice in document["choices"]:
        for delta in _deltas(choice["message"]):
            yield chunk | {"choices": [{"index": choice["index"], "delta": delta, "finish_reason": None}]}
        yield chunk | {"choices": [{"index": choice["index"], "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if (request.get("stream_options") or {}).get("include_usage"):
        yield chunk | {"choices": [], "usage": document["usage"]}


def _deltas(message: Json) -> Iterator[Json]:
    if "tool_calls" in message:
        [call] = message["tool_calls"]
        opening = call | {"index": 0, "function": call["function"] | {"arguments": ""}}
        yield {"role": "assistant", "content": None, "tool_calls": [opening]}
        for piece in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}
    else:
        yield {"role": "assistant", "content": ""}
        yield from ({"content": piece} for piece in pieces(message["content"]))
