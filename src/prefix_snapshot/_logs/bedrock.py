"""Reads Amazon Bedrock's model invocation logs, from S3 or from CloudWatch."""

import json
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._core.usage import LoggedUsage
from prefix_snapshot._logs.skipped import FAILED, NO_BODY, NO_REQUEST, Skipped
from prefix_snapshot._logs.times import parse_time
from prefix_snapshot._logs.trace import BODY_FIELDS, build_usage_exchange, parse_llm_url, to_documents
from prefix_snapshot._providers.json_values import as_list, as_object
from prefix_snapshot._providers.reply import token_count, usage_from_parts

KEYS: tuple[str, ...] = ("schemaType", "events", "logEvents", "logStreamName")
_ROUTES = {
    "InvokeModel": "invoke",
    "InvokeModelWithResponseStream": "invoke-with-response-stream",
    "Converse": "converse",
    "ConverseStream": "converse-stream",
}
_COUNTS = ("inputTokenCount", "cacheReadInputTokenCount", "cacheWriteInputTokenCount")


def split_calls(record: Json) -> list[Json] | None:
    """CloudWatch hands out each record as text, in the `message` of an event."""
    records = [record]
    if "schemaType" not in record:
        events = as_list(record.get("events") or record.get("logEvents") or [record])
        records = [_parse_message(as_object(event).get("message")) for event in events]
    return [call for call in records if call.get("schemaType") == "ModelInvocationLog"] or None


def _parse_message(text: Any) -> Json:
    with suppress(TypeError, ValueError, RecursionError):
        return as_object(json.loads(text))
    return {}


def read_call(call: Json) -> Exchange:
    if call.get("errorCode"):
        raise Skipped(FAILED)
    sent, region = as_object(call.get("input")), call.get("region") or "unknown"
    model, route = quote(str(call.get("modelId")), safe=":", errors="replace"), _ROUTES.get(str(call.get("operation")))
    url = parse_llm_url(f"https://bedrock-runtime.{region}.amazonaws.com/model/{model}/{route}")
    if isinstance(body := sent.get("inputBodyJson"), dict) and body.keys().isdisjoint(BODY_FIELDS):
        raise Skipped(NO_REQUEST)
    documents = to_documents(as_object(call.get("output")).get("outputBodyJson"))
    last = documents[-1] if documents else {}
    metrics = as_object(last.get("amazon-bedrock-invocationMetrics"))
    # Without its cache counts, the input count is only a part. The response then has the whole.
    counts: dict[str, Any] = next(
        (source for source in (sent, metrics) if not source.keys().isdisjoint(_COUNTS[1:])), {}
    )
    milliseconds = token_count(metrics.get("firstByteLatency") or as_object(last.get("metrics")).get("latencyMs"))
    tokens = usage_from_parts(*map((counts or sent).get, _COUNTS))
    usage = tokens and LoggedUsage(tokens, bool(counts))
    if isinstance(body, dict):
        exchange = Exchange(url, body, usage=usage)
    else:
        exchange = build_usage_exchange(call.get("modelId"), usage, NO_BODY, url)
        exchange.body_file = str(sent.get("inputBodyS3Path") or "").rpartition("/")[2]
    exchange.response, exchange.duration = documents.copy, milliseconds / 1000 or None
    exchange.time = parse_time(call.get("timestamp"), "timestamp")
    exchange.partition = f"{call.get('accountId') or ''} {call.get('inferenceRegion') or region}".strip()
    exchange.reply_id = call["requestId"] if isinstance(call.get("requestId"), str) else None
    return exchange
