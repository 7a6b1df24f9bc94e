"""Reads a span of OpenTelemetry's GenAI conventions, or of OpenLLMetry, as a Chat Completions request.

Both drop cache markers, so the request is approximate.
"""

import json
from collections.abc import Iterator
from typing import Any

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._providers.blocks import as_list, as_object
from prefix_snapshot._providers.reply import usage_within
from prefix_snapshot._traces.tally import NO_BODY, REDACTED, Skipped
from prefix_snapshot._traces.times import seconds
from prefix_snapshot._traces.trace import llm_url

_READ = ("cache_read.input_tokens", "cache_read_input_tokens")
_WRITE = ("cache_write.input_tokens", "cache_creation.input_tokens", "cache_creation_input_tokens")


def is_llm_span(attributes: Json) -> bool:
    return attributes.get("gen_ai.operation.name", attributes.get("llm.request.type")) in ("chat", "generate_content")


def exchange(attributes: Json) -> Exchange:
    if not (turns := _listed(attributes, "gen_ai.input.messages")):
        raise Skipped(NO_BODY)
    if instructions := _listed(attributes, "gen_ai.system_instructions"):
        turns.insert(0, {"role": "system", "parts": instructions})
    body: Json = {"model": attributes.get("gen_ai.request.model") or attributes.get("gen_ai.response.model") or ""}
    if tools := _listed(attributes, "gen_ai.tool.definitions"):
        body["tools"] = [*map(_tool, tools)]
    body["messages"] = [message for turn in turns for message in _messages(turn)]
    replies = [message for turn in _listed(attributes, "gen_ai.output.messages", []) for message in _messages(turn)]
    response = {"choices": [{"index": index, "message": _as_reply(each)} for index, each in enumerate(replies)]}
    host, reply_id = attributes.get("server.address"), attributes.get("gen_ai.response.id")

    def count(*names: str) -> Any:
        return next(filter(None, (attributes.get(f"gen_ai.usage.{name}") for name in names)), None)

    return Exchange(
        llm_url(f"{f'https://{host}' if host else ''}/v1/chat/completions"),
        body,
        response=[response].copy,
        duration=seconds(attributes.get("gen_ai.response.time_to_first_chunk"), "time_to_first_chunk"),
        usage=usage_within(count("input_tokens", "prompt_tokens"), count(*_READ), count(*_WRITE)),
        reply_id=reply_id if isinstance(reply_id, str) else None,
        approximate=True,
    )


def _listed(attributes: Json, key: str, if_cut: list[Json] | None = None) -> list[Json]:
    value = attributes.get(key)
    try:
        value = json.loads(value) if isinstance(value, str) and value else value
    except ValueError:
        if key == "gen_ai.system_instructions" and not value.startswith("[{"):  # type: ignore[union-attr]
            return [{"type": "text", "content": value}]
        if if_cut is None:
            raise Skipped(REDACTED) from None
        return if_cut
    return [each if isinstance(each, dict) else {"type": "text", "content": each} for each in as_list(value)]


def _tool(tool: Json) -> Json:
    if "function" in tool or "name" not in tool:
        return tool
    function = {"parameters" if key == "input_schema" else key: value for key, value in tool.items() if key != "type"}
    return {"type": "function", "function": function}


def _messages(turn: Json) -> Iterator[Json]:
    content, tool_calls = [], []
    for part in map(as_object, as_list(turn.get("parts"))):
        if part.get("type") == "tool_call_response":
            result = part.get("response", part.get("result"))
            yield {"role": "tool", "tool_call_id": part.get("id"), "content": _text(result)}
        elif part.get("type") == "tool_call":
            function = {"name": part.get("name"), "arguments": _text(part.get("arguments"))}
            tool_calls.append({"id": part.get("id"), "type": "function", "function": function})
        elif part.get("type") == "text":
            # Instrumentation that may not record content still records the parts.
            if "content" not in part and "text" not in part:
                raise Skipped(REDACTED)
            content.append({"type": "text", "text": _text(part.get("content", part.get("text")))})
        else:
            content.append(part)
    if content or tool_calls or "parts" not in turn:
        message = {"role": turn.get("role"), "content": content or turn.get("content")}
        yield message | {"tool_calls": tool_calls} if tool_calls else message


def _as_reply(message: Json) -> Json:
    return message | {"content": "".join(str(as_object(part).get("text", "")) for part in as_list(message["content"]))}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
