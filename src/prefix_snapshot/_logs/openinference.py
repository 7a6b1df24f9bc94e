"""Reads a span of OpenInference. That of an SDK keeps the whole request, and that of a framework only its messages."""

import json
import re
from typing import Any

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._core.usage import LoggedUsage
from prefix_snapshot._logs import genai
from prefix_snapshot._logs.dotted import read_dotted_list
from prefix_snapshot._logs.skipped import NO_BODY, REDACTED, Skipped
from prefix_snapshot._logs.trace import BODY_FIELDS, read_logged_usage, to_documents
from prefix_snapshot._providers.json_values import as_list, as_object

_COUNTS = ("prompt", "prompt_details.cache_read", "prompt_details.cache_write")
_REPLY_ID = re.compile(r'"id": ?"((?:chatcmpl-|msg_|resp_)[\w-]+)"')


def is_llm_span(attributes: Json) -> bool:
    return attributes.get("openinference.span.kind") == "LLM"


def read_span(attributes: Json) -> Exchange:
    body, output = _parse_object(attributes.get("input.value")), attributes.get("output.value")
    # LangChain's messages are lists of its own objects.
    if body.keys().isdisjoint(BODY_FIELDS) or not all(isinstance(item, dict) for item in as_list(body.get("messages"))):
        exchange = _read_from_messages(attributes)
    else:
        if "model" not in body:
            body = {"model": read_model(attributes)} | _parse_object(attributes.get("llm.invocation_parameters")) | body
        documents = to_documents(output)
        reply_id = documents[0].get("id") if documents else None
        exchange = Exchange("", body, response=documents.copy, reply_id=reply_id if isinstance(reply_id, str) else None)
    return exchange


def read_usage(attributes: Json) -> LoggedUsage | None:
    counts = (attributes.get(f"llm.token_count.{count}") for count in _COUNTS)
    return read_logged_usage(*counts, omits_zeros=genai.omits_zeros(attributes))


def find_reply_id(attributes: Json) -> str | None:
    # A response's items have ids too. Of "msg_…" and "resp_…", the greater is the response's own.
    return max(_REPLY_ID.findall(str(attributes.get("output.value"))), default=None)


def _read_from_messages(attributes: Json) -> Exchange:
    if not (messages := read_dotted_list(attributes, "llm.input_messages")):
        raise Skipped(REDACTED if "input.value" in attributes else NO_BODY)
    return genai.read_span(
        {
            "gen_ai.request.model": read_model(attributes),
            "gen_ai.tool.definitions": [
                _parse_object(item.get("json_schema")) for item in read_dotted_list(attributes, "llm.tools")
            ],
            "gen_ai.input.messages": messages,
            "gen_ai.output.messages": read_dotted_list(attributes, "llm.output_messages"),
        }
    )


def read_model(attributes: Json) -> Any:
    return (
        _parse_object(attributes.get("llm.invocation_parameters")).get("model")
        or attributes.get("llm.model_name")
        or ""
    )


def _parse_object(text: Any) -> Json:
    try:
        return as_object(json.loads(text))
    except (TypeError, ValueError):
        return {}
