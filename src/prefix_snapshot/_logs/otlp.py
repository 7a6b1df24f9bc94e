"""Reads OpenTelemetry spans in OTLP/JSON, whichever convention names their attributes."""

from typing import Any

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs import genai, openinference
from prefix_snapshot._logs.skipped import FAILED, NO_BODY, SECOND_SPAN, ExchangeOrError, Skipped, read_or_error
from prefix_snapshot._providers.json_values import as_list, as_object

KEYS: tuple[str, ...] = ("resourceSpans",)
_ERROR = (2, "2", "STATUS_CODE_ERROR")


def split_calls(record: Json) -> list[ExchangeOrError]:
    spans = [
        (span, _read_attributes(span.get("attributes")) | {genai.SCOPE: as_object(scope.get("scope")).get("name")})
        for resource in map(as_object, as_list(record["resourceSpans"]))
        for scope in map(as_object, as_list(resource.get("scopeSpans")))
        for span in map(as_object, as_list(scope.get("spans")))
    ]
    # Spans are exported as they end. Padded to one length, digits sort as their numbers do.
    spans.sort(key=lambda span: str(span[0].get("startTimeUnixNano")).zfill(20))
    outcomes = [read_or_error(_read_span, *span) for span in spans]
    # A framework, an instrumentation and the SDK itself may each give one call a span.
    read = [exchange for exchange in outcomes if isinstance(exchange, Exchange)]
    whole, known = (
        {exchange.reply_id for exchange in read if not exchange.approximate},
        {exchange.reply_id for exchange in read},
    )
    for index, (outcome, (_, attributes)) in enumerate(zip(outcomes, spans, strict=True)):
        if isinstance(outcome, Exchange):
            is_second = outcome.approximate and outcome.reply_id is not None and outcome.reply_id in whole
        else:
            is_second = str(outcome) == NO_BODY and str(attributes.get("gen_ai.response.id")) in known
        if is_second:
            outcomes[index] = Skipped(SECOND_SPAN)
    return outcomes


def read_call(call: ExchangeOrError) -> Exchange:
    if isinstance(call, InputError):
        raise call
    return call


def _read_span(call: Json, attributes: Json) -> Exchange:
    convention = next((module for module in (openinference, genai) if module.is_llm_span(attributes)), None)
    if convention is None:
        raise Skipped("not an LLM span")
    if as_object(call.get("status")).get("code") in _ERROR or attributes.get("error.type"):
        raise Skipped(FAILED)
    exchange: Exchange = convention.read_span(attributes)
    exchange.time, end = _read_time(call, "startTimeUnixNano"), _read_time(call, "endTimeUnixNano")
    # A stream begins before its span ends. Only usage can tell whether another request came too early to read it.
    if exchange.duration is None and exchange.usage and exchange.time and end:
        exchange.duration = max(end - exchange.time, 0)
    if exchange.reply_id is None and call.get("spanId"):
        exchange.reply_id = f"span {call.get('traceId')} {call['spanId']}"
    return exchange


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
