"""Reads OpenTelemetry spans in OTLP/JSON, whichever convention names their attributes."""

from typing import Any, Protocol

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._core.usage import LoggedUsage
from prefix_snapshot._logs import genai, langfuse, openinference
from prefix_snapshot._logs.skipped import FAILED, ExchangeOrError, Skipped, read_or_error
from prefix_snapshot._logs.times import parse_seconds, parse_time
from prefix_snapshot._logs.trace import build_usage_exchange
from prefix_snapshot._providers.json_values import as_list, as_object

KEYS: tuple[str, ...] = ("resourceSpans",)
_ERROR = (2, "2", "STATUS_CODE_ERROR")
_CONVERSATION = ("gen_ai.conversation.id", "session.id", "langfuse.session.id")


class _Convention(Protocol):
    def is_llm_span(self, attributes: Json) -> bool: ...

    def read_span(self, attributes: Json) -> Exchange:
        """Raises `Skipped` if the span does not have the whole prompt."""

    def read_model(self, attributes: Json) -> Any: ...

    def read_usage(self, attributes: Json) -> LoggedUsage | None: ...


_CONVENTIONS: tuple[_Convention, ...] = (openinference, genai, langfuse)


def split_calls(record: Json) -> list[ExchangeOrError]:
    spans = [
        (span, _read_attributes(span.get("attributes")) | {genai.SCOPE: as_object(scope.get("scope")).get("name")})
        for resource in map(as_object, as_list(record["resourceSpans"]))
        for scope in map(as_object, as_list(resource.get("scopeSpans")))
        for span in map(as_object, as_list(scope.get("spans")))
    ]
    # Spans are exported as they end. Padded to one length, digits sort as their numbers do.
    spans.sort(key=lambda span: str(span[0].get("startTimeUnixNano")).zfill(20))
    return [read_or_error(_read_span, *span) for span in spans]


def read_call(call: ExchangeOrError) -> Exchange:
    if isinstance(call, InputError):
        raise call
    return call


def _read_span(call: Json, attributes: Json) -> Exchange:
    convention = next((module for module in _CONVENTIONS if module.is_llm_span(attributes)), None)
    if convention is None:
        raise Skipped("not an LLM span")
    is_failed = as_object(call.get("status")).get("code") in _ERROR or attributes.get("error.type")
    if is_failed or attributes.get("langfuse.observation.level") == "ERROR":
        raise Skipped(FAILED)
    usage = convention.read_usage(attributes)
    try:
        exchange = convention.read_span(attributes)
    except Skipped as why_no_prompt:
        exchange = build_usage_exchange(
            convention.read_model(attributes), usage, str(why_no_prompt), genai.read_url(attributes)
        )
        # The calls of one trace are mostly one agent's loop.
        exchange.conversation = str(next(filter(None, map(attributes.get, _CONVERSATION)), call.get("traceId") or ""))
    exchange.usage, exchange.terms = usage, genai.read_terms(attributes)
    exchange.time = _read_time(call, "startTimeUnixNano")
    exchange.duration = _read_duration(call, attributes, exchange)
    own_id, parent_id = (f"{call.get('traceId')} {call.get(key)}" for key in ("spanId", "parentSpanId"))
    exchange.span = (own_id, parent_id) if call.get("spanId") else ("", " ")
    reply_id = exchange.reply_id or attributes.get("gen_ai.response.id") or openinference.find_reply_id(attributes)
    exchange.reply_id = str(reply_id) if reply_id else f"span {own_id}" if call.get("spanId") else None
    return exchange


def _read_duration(call: Json, attributes: Json, exchange: Exchange) -> float | None:
    if (first_chunk := attributes.get("gen_ai.response.time_to_first_chunk")) is not None:
        return parse_seconds(first_chunk, "time_to_first_chunk")
    began = parse_time(langfuse.read_json(attributes, "completion_start_time"), "completion_start_time")
    # A stream begins before its span ends. Only usage can tell whether another request came too early to read it.
    if began is None and exchange.usage and exchange.usage.has_cache_counts:
        began = _read_time(call, "endTimeUnixNano")
    return max(began - exchange.time, 0) if began and exchange.time else None


def _read_time(span: Json, key: str) -> float | None:
    try:
        return int(span.get(key) or 0) / 1e9 or None
    except (TypeError, ValueError, OverflowError):
        raise InputError(f'"{key}" is not a number of nanoseconds: {span[key]!r:.60}') from None


def _read_attributes(pairs: Any) -> Json:
    return {str(pair.get("key")): _read_value(pair.get("value")) for pair in map(as_object, as_list(pairs))}


def _read_value(typed: Any) -> Any:
    kind, value = next(iter(as_object(typed).items()), (None, None))
    if kind == "arrayValue":
        return [*map(_read_value, as_list(as_object(value).get("values")))]
    return _read_attributes(as_object(value).get("values")) if kind == "kvlistValue" else value
