"""Reads a span of Langfuse. Its input is the caller's messages, with their markers and sometimes with the tools."""

import json
from typing import Any

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._core.usage import LoggedUsage
from prefix_snapshot._logs import token_counts
from prefix_snapshot._logs.skipped import NO_BODY, Skipped
from prefix_snapshot._providers.json_values import as_list, as_object


def is_llm_span(attributes: Json) -> bool:
    return attributes.get("langfuse.observation.type") == "generation"


def read_model(attributes: Json) -> Any:
    return attributes.get("langfuse.observation.model.name") or ""


def read_usage(attributes: Json) -> LoggedUsage | None:
    counts = as_object(read_json(attributes, "usage_details"))
    # In Langfuse's own names each token is in one count only, so `input` leaves out what is cached.
    if "input" in counts and "total" not in counts:
        counts = {"uncached" if name == "input" else name: count for name, count in counts.items()}
    return token_counts.read_usage(counts)


def read_span(attributes: Json) -> Exchange:
    sent = read_json(attributes, "input")
    body = sent if isinstance(sent, dict) else {"messages": sent}
    messages = as_list(body.get("messages"))
    if not (messages and all("role" in as_object(message) for message in messages)):
        raise Skipped(NO_BODY)
    # LangChain's handler logs each tool as a message, and drops the markers.
    turns = [
        message for message in messages if not (message["role"] == "tool" and isinstance(message.get("content"), dict))
    ]
    tools = body.get("tools") or [message["content"] for message in messages if message not in turns]
    body = body | {"model": read_model(attributes), "messages": turns} | ({"tools": tools} if tools else {})
    output = read_json(attributes, "output")
    reply = output if isinstance(output, dict) else {"content": output}
    has_markers = "cache_control" in str(attributes.get("langfuse.observation.input"))
    is_approximate = "claude" in str(body["model"]).lower() and not has_markers
    url = "" if "system" in body else "/v1/chat/completions"
    return Exchange(
        url, body, response=[{"choices": [{"index": 0, "message": reply}]}].copy, approximate=is_approximate
    )


def read_json(attributes: Json, name: str) -> Any:
    """Return a value that the span holds as JSON. A plain text stands as it is."""
    value = attributes.get(f"langfuse.observation.{name}")
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        return value
