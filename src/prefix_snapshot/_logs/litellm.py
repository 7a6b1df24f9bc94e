"""Reads LiteLLM's `StandardLoggingPayload`. Its messages are the caller's, before any translation."""

from typing import Any
from urllib.parse import urlsplit

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._logs.headers import find_header
from prefix_snapshot._logs.skipped import FAILED, NO_BODY, OTHER_ROUTE, REDACTED, Skipped
from prefix_snapshot._logs.times import parse_time
from prefix_snapshot._logs.trace import PLACEHOLDERS, build_logged_url, read_logged_usage, to_documents
from prefix_snapshot._providers.json_values import as_list, as_object

KEYS: tuple[str, ...] = ("call_type",)
_ROUTES = {
    **dict.fromkeys(("completion", "acompletion"), "/v1/chat/completions"),
    **dict.fromkeys(("anthropic_messages", "aanthropic_messages"), "/v1/messages"),
    **dict.fromkeys(("responses", "aresponses"), "/v1/responses"),
}


def split_calls(record: Json) -> list[Json] | None:
    return [record] if "request" not in record else None


def read_call(call: Json) -> Exchange:
    if (route := _ROUTES.get(str(call["call_type"]))) is None:
        raise Skipped(OTHER_ROUTE)
    if call.get("status") == "failure":
        raise Skipped(FAILED)
    if call.get("cache_hit") is True:
        raise Skipped("answered from LiteLLM's own cache")
    parameters = as_object(call.get("model_parameters"))
    response = as_object(call.get("response"))
    start = parse_time(call.get("startTime"), "startTime")
    began = parse_time(call.get("completionStartTime") or call.get("endTime"), "completionStartTime")
    reply_id = response.get("id") or call.get("id")
    return Exchange(
        build_logged_url(_parse_origin(call.get("api_base")), route),
        {
            **parameters,
            **as_object(parameters.get("extra_body")),
            "model": call.get("model"),
            **_read_prompt_fields(call, route),
        },
        find_header(parameters.get("extra_headers"), "anthropic-beta"),
        to_documents(response).copy,
        time=start,
        duration=max(began - start, 0) if began and start else None,
        partition=str(call.get("model_id") or ""),
        usage=_read_usage(response.get("usage")) or _read_usage(as_object(call.get("metadata")).get("usage_object")),
        reply_id=reply_id if isinstance(reply_id, str) else None,
    )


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


def _read_usage(usage: Any) -> Usage | None:
    counts = as_object(usage)
    details = as_object(counts.get("prompt_tokens_details"))
    read = details.get("cached_tokens") or counts.get("cache_read_input_tokens", details.get("cached_tokens"))
    write = counts.get("cache_creation_input_tokens") or details.get("cache_creation_tokens")
    return read_logged_usage(counts.get("prompt_tokens"), read, write)
