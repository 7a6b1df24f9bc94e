"""Reads LiteLLM's `StandardLoggingPayload`. Its messages are the caller's, before any translation."""

import base64
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from prefix_snapshot._core.call_terms import CallTerms
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._core.usage import LoggedUsage
from prefix_snapshot._logs.headers import find_header
from prefix_snapshot._logs.skipped import FAILED, NO_BODY, OTHER_ROUTE, REDACTED, Skipped
from prefix_snapshot._logs.times import parse_time
from prefix_snapshot._logs.trace import (
    PLACEHOLDERS,
    build_logged_url,
    build_usage_exchange,
    read_logged_usage,
    to_documents,
)
from prefix_snapshot._providers.call_terms import read_long_write
from prefix_snapshot._providers.json_values import as_list, as_object

KEYS: tuple[str, ...] = ("call_type",)
_ROUTES = {
    **dict.fromkeys(("completion", "acompletion"), "/v1/chat/completions"),
    **dict.fromkeys(("anthropic_messages", "aanthropic_messages"), "/v1/messages"),
    **dict.fromkeys(("responses", "aresponses"), "/v1/responses"),
}
_USAGE_ONLY = re.compile("a?generate_content(?:_stream)?")
"""For Gemini's own route, LiteLLM logs only the last message."""
_OMITS_ZEROS = ("gemini", "vertex_ai", "vertex_ai_beta")


def split_calls(record: Json) -> list[Json] | None:
    return [record] if "request" not in record else None


def read_call(call: Json) -> Exchange:
    route = _ROUTES.get(str(call["call_type"]))
    if route is None and not _USAGE_ONLY.fullmatch(str(call["call_type"])):
        raise Skipped(OTHER_ROUTE)
    if call.get("status") == "failure":
        raise Skipped(FAILED)
    if call.get("cache_hit") is True:
        raise Skipped("answered from LiteLLM's own cache")
    response, seller = as_object(call.get("response")), str(call.get("custom_llm_provider") or "")
    # LiteLLM takes its own name for the seller off the model before it sends.
    model = str(call.get("model") or "").removeprefix(f"{seller}/")
    logged = response.get("usage"), as_object(call.get("metadata")).get("usage_object"), call
    usages = [usage for counts in logged if (usage := _read_usage(as_object(counts), seller))]
    usage = max(usages, key=lambda usage: usage.has_cache_counts, default=None)
    url = build_logged_url(_parse_origin(call.get("api_base")), route or "/v1/chat/completions")
    try:
        exchange = _read_request(call, model, url, route)
    except Skipped as why_no_prompt:
        exchange = build_usage_exchange(model, usage, str(why_no_prompt), url)
        exchange.conversation = str(call.get("session_id") or call.get("trace_id") or "")
    start = parse_time(call.get("startTime"), "startTime")
    began = parse_time(call.get("completionStartTime") or call.get("endTime"), "completionStartTime")
    exchange.time, exchange.duration = start, max(began - start, 0) if began and start else None
    exchange.response, exchange.partition = to_documents(response).copy, str(call.get("model_id") or "")
    exchange.usage, exchange.terms = usage, CallTerms(seller=seller)
    exchange.reply_id = _decode_reply_id(response.get("id") or call.get("id"))
    return exchange


def _read_request(call: Json, model: str, url: str, route: str | None) -> Exchange:
    if route is None:
        raise Skipped(NO_BODY)
    parameters = as_object(call.get("model_parameters"))
    body = {**parameters, **as_object(parameters.get("extra_body")), "model": model, **_read_prompt_fields(call, route)}
    if body.get("previous_response_id"):
        body["previous_response_id"] = _decode_reply_id(body["previous_response_id"])
    return Exchange(url, body, find_header(parameters.get("extra_headers"), "anthropic-beta"))


def _decode_reply_id(reply_id: Any) -> str | None:
    """LiteLLM wraps a response's id in base64, together with its own ids. The next request may name either form."""
    if not isinstance(reply_id, str):
        return None
    with suppress(ValueError):
        wrapped = base64.b64decode(reply_id.removeprefix("resp_") + "==") if reply_id.startswith("resp_") else b""
        if wrapped.startswith(b"litellm:"):
            return wrapped.decode().rpartition("response_id:")[2]
    return reply_id


def _parse_origin(api_base: Any) -> str:
    try:
        parts = urlsplit(str(api_base or ""))
    except ValueError:
        return ""
    return f"{parts.scheme}://{parts.netloc}" if parts.netloc else ""


def _read_prompt_fields(call: Json, route: str) -> Json:
    if not (messages := call.get("messages")):
        raise Skipped(NO_BODY)
    if not isinstance(messages, list) or any(as_object(message).get("content") in PLACEHOLDERS for message in messages):
        raise Skipped(REDACTED)
    if route == "/v1/responses":
        return {"input": messages}
    first = as_object(messages[0])
    if route == "/v1/messages" and first.get("role") == "system":
        return {"system": first.get("content"), "messages": as_list(messages)[1:]}
    return {"messages": messages}


def _read_usage(counts: Json, seller: str) -> LoggedUsage | None:
    details = as_object(counts.get("prompt_tokens_details"))
    read = details.get("cached_tokens") or counts.get("cache_read_input_tokens", details.get("cached_tokens"))
    write = (
        counts.get("cache_creation_input_tokens")
        or details.get("cache_creation_tokens")
        or details.get("cache_write_tokens")
    )
    total, long_write = counts.get("prompt_tokens"), read_long_write(counts)
    return read_logged_usage(total, read, write, long_write, omits_zeros=seller in _OMITS_ZEROS)
