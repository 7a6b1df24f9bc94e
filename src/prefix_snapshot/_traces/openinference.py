"""Reads a span of OpenInference, which keeps the whole request."""

import json

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._providers.reply import usage_within
from prefix_snapshot._traces.tally import NO_BODY, REDACTED, Skipped
from prefix_snapshot._traces.trace import BODY_FIELDS, documents_of

_COUNTS = ("prompt", "prompt_details.cache_read", "prompt_details.cache_write")


def is_llm_span(attributes: Json) -> bool:
    return attributes.get("openinference.span.kind") == "LLM"


def exchange(attributes: Json) -> Exchange:
    if not isinstance(text := attributes.get("input.value"), str):
        raise Skipped(NO_BODY)
    try:
        body = json.loads(text)
    except ValueError:
        raise Skipped(REDACTED) from None
    # A framework's span holds the framework's own objects, such as LangChain's lists of lists.
    if not isinstance(body, dict) or body.keys().isdisjoint(BODY_FIELDS) or _is_nested(body.get("messages")):
        raise Skipped(NO_BODY)
    if "model" not in body and "contents" in body and "llm.model_name" in attributes:
        body["model"] = attributes["llm.model_name"]
    documents = documents_of(attributes.get("output.value"))
    reply_id = documents[0].get("id") if documents else None
    return Exchange(
        "",
        body,
        response=documents.copy,
        usage=usage_within(*(attributes.get(f"llm.token_count.{count}") for count in _COUNTS)),
        reply_id=reply_id if isinstance(reply_id, str) else None,
    )


def _is_nested(messages: object) -> bool:
    return isinstance(messages, list) and any(isinstance(each, list) for each in messages)
