"""Reads Amazon Bedrock's model invocation logs."""

from typing import Any
from urllib.parse import quote

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs.skipped import FAILED, NO_BODY, NO_REQUEST, Skipped
from prefix_snapshot._logs.times import parse_time
from prefix_snapshot._logs.trace import BODY_FIELDS, parse_llm_url, to_documents
from prefix_snapshot._providers.json_values import as_object
from prefix_snapshot._providers.reply import token_count, usage_from_parts

KEYS: tuple[str, ...] = ("schemaType",)
_ROUTES = {
    "InvokeModel": "invoke",
    "InvokeModelWithResponseStream": "invoke-with-response-stream",
    "Converse": "converse",
    "ConverseStream": "converse-stream",
}
_COUNTS = ("inputTokenCount", "cacheReadInputTokenCount", "cacheWriteInputTokenCount")


def split_calls(record: Json) -> list[Json] | None:
    return [record] if record["schemaType"] == "ModelInvocationLog" else None


def read_call(call: Json) -> Exchange:
    if call.get("errorCode"):
        raise Skipped(FAILED)
    sent, region = as_object(call.get("input")), call.get("region") or "unknown"
    model, route = quote(str(call.get("modelId")), safe=":", errors="replace"), _ROUTES.get(str(call.get("operation")))
    url = parse_llm_url(f"https://bedrock-runtime.{region}.amazonaws.com/model/{model}/{route}")
    if not isinstance(body := sent.get("inputBodyJson"), dict):
        raise Skipped("request body kept in S3" if sent.get("inputBodyS3Path") else NO_BODY)
    if body.keys().isdisjoint(BODY_FIELDS):
        raise Skipped(NO_REQUEST)
    documents = to_documents(as_object(call.get("output")).get("outputBodyJson"))
    last = documents[-1] if documents else {}
    metrics = as_object(last.get("amazon-bedrock-invocationMetrics"))
    # Without its cache counts, the input count is only a part. The response then has the whole.
    counts: dict[str, Any] = next(
        (source for source in (sent, metrics) if not source.keys().isdisjoint(_COUNTS[1:])), {}
    )
    milliseconds = token_count(metrics.get("firstByteLatency") or as_object(last.get("metrics")).get("latencyMs"))
    return Exchange(
        url,
        body,
        response=documents.copy,
        time=parse_time(call.get("timestamp"), "timestamp"),
        duration=milliseconds / 1000 or None,
        partition=f"{call.get('accountId') or ''} {call.get('inferenceRegion') or region}".strip(),
        usage=usage_from_parts(*map(counts.get, _COUNTS)),
        reply_id=call["requestId"] if isinstance(call.get("requestId"), str) else None,
    )
