"""Reads OpenTelemetry spans in OTLP/JSON, whichever convention names their attributes."""

from typing import Any

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._providers.blocks import as_list, as_object
from prefix_snapshot._traces import genai, openinference
from prefix_snapshot._traces.tally import FAILED, Skipped

KEYS: tuple[str, ...] = ("resourceSpans",)
_ERROR = (2, "2", "STATUS_CODE_ERROR")


def calls(record: Json) -> list[Json] | None:
    spans = [
        as_object(span)
        for resource in as_list(record["resourceSpans"])
        for scope in as_list(as_object(resource).get("scopeSpans"))
        for span in as_list(as_object(scope).get("spans"))
    ]
    # They are exported as they end. Digits of one length sort as their numbers do.
    return sorted(spans, key=lambda span: str(span.get("startTimeUnixNano")).zfill(20))


def exchange(call: Json) -> Exchange:
    attributes = _members(call.get("attributes"))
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
