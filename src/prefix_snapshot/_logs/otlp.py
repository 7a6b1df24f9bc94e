"""Reads OpenTelemetry spans in OTLP/JSON, whichever convention names their attributes."""

from typing import Any

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs import genai, openinference
from prefix_snapshot._logs.skipped import FAILED, NO_BODY, SECOND_SPAN, ExchangeOrError, Skipped, attempt
from prefix_snapshot._providers.json_values import as_list, as_object

KEYS: tuple[str, ...] = ("resourceSpans",)
_ERROR = (2, "2", "STATUS_CODE_ERROR")


def calls(record: Json) -> list[ExchangeOrError]:
    spans = [
        (span, _members(span.get("attributes")) | {genai.SCOPE: as_object(scope.get("scope")).get("name")})
        for resource in map(as_object, as_list(record["resourceSpans"]))
        for scope in map(as_object, as_list(resource.get("scopeSpans")))
        for span in map(as_object, as_list(scope.get("spans")))
    ]
    # They are exported as they end. Digits of one length sort as their numbers do.
    spans.sort(key=lambda each: str(each[0].get("startTimeUnixNano")).zfill(20))
    outcomes = [attempt(_read, *each) for each in spans]
    # A framework, an instrumentation and the SDK itself may each give one call a span.
    read = [each for each in outcomes if isinstance(each, Exchange)]
    whole, known = {each.reply_id for each in read if not each.approximate}, {each.reply_id for each in read}
    for index, (outcome, (_, attributes)) in enumerate(zip(outcomes, spans, strict=True)):
        if isinstance(outcome, Exchange):
            is_second = outcome.approximate and outcome.reply_id is not None and outcome.reply_id in whole
        else:
            is_second = str(outcome) == NO_BODY and str(attributes.get("gen_ai.response.id")) in known
        if is_second:
            outcomes[index] = Skipped(SECOND_SPAN)
    return outcomes


def exchange(call: ExchangeOrError) -> Exchange:
    if isinstance(call, InputError):
        raise call
    return call


def _read(call: Json, attributes: Json) -> Exchange:
    convention = next((each for each in (openinference, genai) if each.is_llm_span(attributes)), None)
    if convention is None:
        raise Skipped("not an LLM span")
    if as_object(call.get("status")).get("code") in _ERROR or attributes.get("error.type"):
        raise Skipped(FAILED)
    found: Exchange = convention.exchange(attributes)
    found.time, end = _time(call, "startTimeUnixNano"), _time(call, "endTimeUnixNano")
    # A stream begins before its span ends. Only usage can tell whether another request came too early to read it.
    if found.duration is None and found.usage and found.time and end:
        found.duration = max(end - found.time, 0)
    if found.reply_id is None and call.get("spanId"):
        found.reply_id = f"span {call.get('traceId')} {call['spanId']}"
    return found


def _time(span: Json, key: str) -> float | None:
    try:
        return int(span.get(key) or 0) / 1e9 or None
    except (TypeError, ValueError, OverflowError):
        raise InputError(f'"{key}" is not a number of nanoseconds: {span[key]!r:.60}') from None


def _members(pairs: Any) -> Json:
    return {str(pair.get("key")): _value(pair.get("value")) for pair in map(as_object, as_list(pairs))}


def _value(typed: Any) -> Any:
    kind, value = next(iter(as_object(typed).items()), (None, None))
    if kind == "arrayValue":
        return [*map(_value, as_list(as_object(value).get("values")))]
    return _members(as_object(value).get("values")) if kind == "kvlistValue" else value
