"""Reads a span of OpenTelemetry's GenAI conventions, or of OpenLLMetry, as a Chat Completions request.

Both drop cache markers, so the request is approximate.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from prefix_snapshot._core.call_terms import CallTerms
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._core.usage import LoggedUsage
from prefix_snapshot._logs.dotted import read_dotted_list
from prefix_snapshot._logs.skipped import NO_BODY, REDACTED, Skipped
from prefix_snapshot._logs.trace import PLACEHOLDERS, build_logged_url, read_logged_usage
from prefix_snapshot._providers.json_values import as_list, as_object

_READ = ("cache_read.input_tokens", "cache_read_input_tokens", "details.cache_read_tokens", "input_tokens.cached")
_WRITE = (
    "cache_write.input_tokens",
    "cache_creation.input_tokens",
    "cache_creation_input_tokens",
    "details.cache_write_tokens",
)
_LONG_WRITE = (
    "anthropic.usage.cache_creation.ephemeral_1h_input_tokens",
    "gen_ai.usage.details.ephemeral_1h_input_tokens",
)
_TIER = ("openai.response.service_tier", "gen_ai.openai.response.service_tier", "openai.request.service_tier")
SCOPE = "otel.scope.name"
_OMITS_ZEROS = ("opentelemetry.instrumentation.genai.", "pydantic-ai", "openinference.instrumentation.langchain")
"""These scopes write a cache count only when it is above zero."""


def is_llm_span(attributes: Json) -> bool:
    kind = attributes.get("gen_ai.operation.name", attributes.get("llm.request.type"))
    is_unnamed_call = kind is None and attributes.keys() >= {"gen_ai.request.model", "gen_ai.usage.output_tokens"}
    has_prompt = kind != "embedding" and "gen_ai.prompt.0.role" in attributes
    return kind in ("chat", "generate_content") or has_prompt or is_unnamed_call


def read_model(attributes: Json) -> Any:
    return attributes.get("gen_ai.request.model") or attributes.get("gen_ai.response.model") or ""


def read_usage(attributes: Json) -> LoggedUsage | None:
    def count(*names: str) -> Any:
        return _find_first(attributes, *(f"gen_ai.usage.{name}" for name in names))

    counts = (
        count("input_tokens", "prompt_tokens"),
        count(*_READ),
        count(*_WRITE),
        _find_first(attributes, *_LONG_WRITE),
    )
    return read_logged_usage(*counts, omits_zeros=omits_zeros(attributes))


def omits_zeros(attributes: Json) -> bool:
    return str(attributes.get(SCOPE)).startswith(_OMITS_ZEROS)


def read_terms(attributes: Json) -> CallTerms:
    """The other conventions are read here too, since a span may mix them."""
    model = _find_first(attributes, "gen_ai.response.model", "llm.model_name")
    seller = _find_first(attributes, "gen_ai.provider.name", "gen_ai.system", "llm.provider")
    tier, speed = _find_first(attributes, *_TIER), attributes.get("anthropic.usage.speed")
    return CallTerms(
        *(str(value or "") for value in (model, str(seller or "").lower(), read_url(attributes), tier, speed))
    )


def read_url(attributes: Json) -> str:
    host = attributes.get("server.address")
    return build_logged_url(f"https://{host}" if host else "", "/v1/chat/completions")


def _find_first(attributes: Json, *keys: str) -> Any:
    return next((attributes[key] for key in keys if key in attributes), None)


def read_span(attributes: Json) -> Exchange:
    if not (turns := _read_list(attributes, "gen_ai.input.messages") or read_dotted_list(attributes, "gen_ai.prompt")):
        raise Skipped(NO_BODY)
    if instructions := _read_list(attributes, "gen_ai.system_instructions"):
        # LiteLLM logs them as messages.
        turns.insert(
            0, {"role": "system", "parts": [part for item in instructions for part in _read_parts(item) or [item]]}
        )
    body: Json = {"model": read_model(attributes)}
    if tools := _read_list(attributes, "gen_ai.tool.definitions") or read_dotted_list(
        attributes, "llm.request.functions"
    ):
        body["tools"] = [*map(_build_tool, tools)]
    body["messages"] = [message for turn in turns for message in _build_messages(turn)]
    if any(part.get("text") in PLACEHOLDERS for item in body["messages"] for part in _read_parts(item)):
        raise Skipped(REDACTED)
    return Exchange(read_url(attributes), body, response=[_build_response(attributes)].copy, approximate=True)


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
