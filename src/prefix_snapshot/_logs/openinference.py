"""Reads a span of OpenInference. That of an SDK keeps the whole request, and that of a framework only its messages."""

import json
import re
from typing import Any

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs import genai
from prefix_snapshot._logs.dotted import dotted_list
from prefix_snapshot._logs.skipped import NO_BODY, REDACTED, Skipped
from prefix_snapshot._logs.trace import BODY_FIELDS, documents_of, logged_usage
from prefix_snapshot._providers.json_values import as_list, as_object

_COUNTS = ("prompt", "prompt_details.cache_read", "prompt_details.cache_write")
_REPLY_ID = re.compile(r'"id": ?"((?:chatcmpl-|msg_|resp_)[\w-]+)"')


def is_llm_span(attributes: Json) -> bool:
    return attributes.get("openinference.span.kind") == "LLM"


def exchange(attributes: Json) -> Exchange:
    body, output = _object(attributes.get("input.value")), attributes.get("output.value")
    # LangChain's messages are lists of its own objects.
    if body.keys().isdisjoint(BODY_FIELDS) or not all(isinstance(each, dict) for each in as_list(body.get("messages"))):
        found = _from_messages(attributes)
        # The greatest is the response's own, where it holds items with ids too.
        found.reply_id = max(_REPLY_ID.findall(str(output)), default=None)
    else:
        if "model" not in body:
            body = {"model": _model(attributes)} | _object(attributes.get("llm.invocation_parameters")) | body
        documents = documents_of(output)
        reply_id = documents[0].get("id") if documents else None
        found = Exchange("", body, response=documents.copy, reply_id=reply_id if isinstance(reply_id, str) else None)
    found.usage = logged_usage(*(attributes.get(f"llm.token_count.{count}") for count in _COUNTS))
    return found


def _from_messages(attributes: Json) -> Exchange:
    if not (messages := dotted_list(attributes, "llm.input_messages")):
        raise Skipped(REDACTED if "input.value" in attributes else NO_BODY)
    return genai.exchange(
        {
            "gen_ai.request.model": _model(attributes),
            "gen_ai.tool.definitions": [
                _object(each.get("json_schema")) for each in dotted_list(attributes, "llm.tools")
            ],
            "gen_ai.input.messages": messages,
            "gen_ai.output.messages": dotted_list(attributes, "llm.output_messages"),
        }
    )


def _model(attributes: Json) -> Any:
    return _object(attributes.get("llm.invocation_parameters")).get("model") or attributes.get("llm.model_name") or ""


def _object(text: Any) -> Json:
    try:
        return as_object(json.loads(text))
    except (TypeError, ValueError):
        return {}
