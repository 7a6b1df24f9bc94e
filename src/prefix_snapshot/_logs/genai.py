"""Reads a span of OpenTelemetry's GenAI conventions, or of OpenLLMetry, as a Chat Completions request.

Both drop cache markers, so the request is approximate.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs.dotted import read_dotted_list
from prefix_snapshot._logs.skipped import NO_BODY, REDACTED, Skipped
from prefix_snapshot._logs.times import parse_seconds
from prefix_snapshot._logs.trace import PLACEHOLDERS, build_logged_url, read_logged_usage
from prefix_snapshot._providers.json_values import as_list, as_object

_READ = ("cache_read.input_tokens", "cache_read_input_tokens")
_WRITE = ("cache_write.input_tokens", "cache_creation.input_tokens", "cache_creation_input_tokens")
SCOPE = "otel.scope.name"
_OMITS_ZEROS = "opentelemetry.instrumentation.genai."


def is_llm_span(attributes: Json) -> bool:
    kind = attributes.get("gen_ai.operation.name", attributes.get("llm.request.type"))
    return kind in ("chat", "generate_content") or (kind != "embedding" and "gen_ai.prompt.0.role" in attributes)


def read_span(attributes: Json) -> Exchange:
    if not (turns := _read_list(attributes, "gen_ai.input.messages") or read_dotted_list(attributes, "gen_ai.prompt")):
        raise Skipped(NO_BODY)
    if instructions := _read_list(attributes, "gen_ai.system_instructions"):
        # LiteLLM logs them as messages.
        turns.insert(
            0, {"role": "system", "parts": [part for item in instructions for part in _read_parts(item) or [item]]}
        )
    body: Json = {"model": attributes.get("gen_ai.request.model") or attributes.get("gen_ai.response.model") or ""}
    if tools := _read_list(attributes, "gen_ai.tool.definitions") or read_dotted_list(
        attributes, "llm.request.functions"
    ):
        body["tools"] = [*map(_build_tool, tools)]
    body["messages"] = [message for turn in turns for message in _build_messages(turn)]
    if any(part.get("text") in PLACEHOLDERS for item in body["messages"] for part in _read_parts(item)):
        raise Skipped(REDACTED)
    host, reply_id = attributes.get("server.address"), attributes.get("gen_ai.response.id")

    def count(*names: str) -> Any:
        return next((attributes[key] for name in names if (key := f"gen_ai.usage.{name}") in attributes), None)

    read = count(*_READ) or 0 if str(attributes.get(SCOPE)).startswith(_OMITS_ZEROS) else count(*_READ)
    return Exchange(
        build_logged_url(f"https://{host}" if host else "", "/v1/chat/completions"),
        body,
        response=[_build_response(attributes)].copy,
        duration=parse_seconds(attributes.get("gen_ai.response.time_to_first_chunk"), "time_to_first_chunk"),
        usage=read_logged_usage(count("input_tokens", "prompt_tokens"), read, count(*_WRITE)),
        reply_id=reply_id if isinstance(reply_id, str) else None,
        approximate=True,
    )


def _build_response(attributes: Json) -> Json:
    try:
        turns = _read_list(attributes, "gen_ai.output.messages") or read_dotted_list(attributes, "gen_ai.completion")
        replies = [message for turn in turns for message in _build_messages({"role": "assistant"} | turn)]
    except Skipped:
        replies = []
    texts = ("".join(str(part.get("text", "")) for part in _read_parts(item)) for item in replies)
    messages = (reply | {"content": text} for reply, text in zip(replies, texts, strict=True))
    return {"choices": [{"index": index, "message": item} for index, item in enumerate(messages)]}


def _read_list(attributes: Json, key: str) -> list[Json]:
    value = attributes.get(key)
    try:
        value = json.loads(value) if isinstance(value, str) and value else value
    except ValueError:
        if key == "gen_ai.system_instructions" and not value.startswith("[{"):  # type: ignore[union-attr]
            return [{"type": "text", "content": value}]
        raise Skipped(REDACTED) from None
    return [item if isinstance(item, dict) else {"type": "text", "content": item} for item in as_list(value)]


def _build_tool(tool: Json) -> Json:
    if "function" in tool or "name" not in tool:
        return tool
    function = {"parameters" if key == "input_schema" else key: value for key, value in tool.items() if key != "type"}
    return {"type": "function", "function": function}


def _read_parts(turn: Json) -> list[Json]:
    """Return a turn's parts. A convention without parts has a text, or the provider's own blocks as JSON."""
    content = turn.get("parts", turn.get("contents", turn.get("content") if "role" in turn else None))
    if isinstance(content, str) and content.startswith('[{"'):
        with suppress(ValueError):
            content = json.loads(content)
    return [{"type": "text", "text": content}] if isinstance(content, str) else [*map(as_object, as_list(content))]


def _build_messages(turn: Json) -> Iterator[Json]:
    if "role" not in turn:
        raise Skipped(REDACTED)
    content, tool_calls = [], [*map(as_object, as_list(turn.get("tool_calls")))]
    for part in _read_parts(turn):
        if part.get("type") == "tool_call_response":
            result = part.get("response", part.get("result"))
            yield {"role": "tool", "tool_call_id": part.get("id"), "content": _to_text(result)}
        elif part.get("type") == "tool_call":
            tool_calls.append(part)
        elif part.get("type") == "text":
            # Instrumentation that may not record content still records the parts.
            if "content" not in part and "text" not in part:
                raise Skipped(REDACTED)
            content.append({"type": "text", "text": _to_text(part.get("content", part.get("text")))})
        else:
            content.append(part)
    message = {"role": turn["role"], "content": content or None, "tool_calls": [*map(_build_tool_call, tool_calls)]}
    if content or tool_calls:
        yield {key: value for key, value in (message | {"tool_call_id": turn.get("tool_call_id")}).items() if value}


def _build_tool_call(call: Json) -> Json:
    named = as_object(call.get("function")) or call
    function = {"name": named.get("name"), "arguments": _to_text(named.get("arguments"))}
    return {"id": call.get("id"), "type": "function", "function": function}


def _to_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
