"""Reads the cassettes of vcrpy, go-vcr, Ruby's VCR, httpmock and nock."""

import json
from contextlib import suppress
from datetime import timezone
from typing import Any, NamedTuple

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs.bodies import as_bytes, decompress, from_base64, read_response
from prefix_snapshot._logs.headers import find_header, has_affinity_header
from prefix_snapshot._logs.skipped import NO_BODY, OTHER_ROUTE, Skipped
from prefix_snapshot._logs.trace import has_failed, parse_llm_url
from prefix_snapshot._providers.json_values import as_list, as_object

KEYS: tuple[str, ...] = ("interactions", "http_interactions", "responses", "when", "rawHeaders", "request")


class _Interaction(NamedTuple):
    request: Json
    response: Json
    recorded_at: Any = None
    is_retried: bool = False


def split_calls(record: Json) -> list[_Interaction] | None:
    if isinstance(listed := record.get("interactions", record.get("http_interactions")), list):
        rows = [(item.get("request"), item.get("response"), item.get("recorded_at")) for item in map(as_object, listed)]
    elif isinstance(record.get("requests"), list) and isinstance(record.get("responses"), list):
        responses = iter(record["responses"])
        rows = [(request, next(responses, None), None) for request in record["requests"]]
    elif isinstance(record.get("when"), dict) and "then" in record:
        rows = [(record["when"], record["then"], None)]
    elif "rawHeaders" in record and "path" in record:
        rows = [_convert_nock_record(record)]
    elif as_object(record.get("request")).keys() >= {"method", "body"}:
        rows = [(record["request"], record.get("response"), None)]
    else:
        return None
    interactions = [_Interaction(as_object(request), as_object(response), at) for request, response, at in rows]
    for index, later in enumerate(interactions[1:]):
        is_retry = find_header(_get_headers(later.request), "x-stainless-retry-count") not in ("", "0")
        if is_retry and _get_stored_body(later.request) == _get_stored_body(interactions[index].request):
            interactions[index] = interactions[index]._replace(is_retried=True)
    return interactions


def read_call(call: _Interaction) -> Exchange:
    request, response = call.request, call.response
    if str(request.get("method") or "POST").upper() != "POST":
        raise Skipped(OTHER_ROUTE)
    url = parse_llm_url(str(request.get("uri") or request.get("url") or request.get("path") or ""))
    if call.is_retried:
        raise Skipped("retried call")
    if not (body := decompress(_read_body(request))):
        raise Skipped(NO_BODY)
    betas, documents = find_header(_get_headers(request), "anthropic-beta"), read_response(_read_body(response))
    time = _parse_http_date(find_header(_get_headers(response), "date")) or _parse_http_date(call.recorded_at)
    status = response.get("status", response.get("status_code", response.get("code")))
    is_refused = has_failed(as_object(status).get("code", str(status).partition(" ")[0]), documents)
    has_affinity = has_affinity_header(_get_headers(request))
    return Exchange(
        url, body, betas, documents.copy, time=time, is_refused=is_refused, has_affinity_header=has_affinity
    )


def _convert_nock_record(record: Json) -> tuple[Json, Json, None]:
    def stored(body: Any) -> Json:
        # nock spells bytes in hex, and a compressed body as a list of such chunks.
        with suppress(TypeError, ValueError):
            return {"body": bytes.fromhex("".join(body))} if isinstance(body, str | list) else {"json_body": body}
        return {"body" if isinstance(body, str) else "json_body": body}

    url = f"{record.get('scope') or ''}{record['path']}"
    request = {"method": record.get("method"), "url": url, "headers": record.get("reqheaders")}
    raw = record["rawHeaders"]
    headers = dict(zip(map(str, raw[::2]), raw[1::2], strict=False)) if isinstance(raw, list) else raw
    return (
        request | stored(record.get("body")),
        stored(record.get("response")) | {"headers": headers, "status": record.get("status")},
        None,
    )


def _get_headers(message: Json) -> Any:
    return message.get("headers", message.get("header"))


def _get_stored_body(message: Json) -> Any:
    """`content` is the spelling of vcrpy's older httpx support, and `parsed_body` that of pydantic-ai's serializer."""
    return next((message[key] for key in ("parsed_body", "json_body", "body", "content") if key in message), None)


def _read_body(message: Json) -> bytes:
    body = _get_stored_body(message)
    if "parsed_body" in message or "json_body" in message:
        try:
            return json.dumps(body, default=str).encode()
        except (TypeError, ValueError) as error:
            raise InputError(f"a parsed body is not JSON: {error}") from None
    if "body_base64" in message:
        return from_base64(message["body_base64"])
    if isinstance(body, dict):
        body = from_base64(body["base64_string"]) if "base64_string" in body else body.get("string")
    return b"".join(map(as_bytes, as_list(body))) if isinstance(body, list) else as_bytes(body)


def _parse_http_date(text: Any) -> float | None:
    """Return None for a text that is no date, because recorders often put a placeholder in the header."""
    from email.utils import parsedate_to_datetime

    with suppress(ValueError, OverflowError):
        when = parsedate_to_datetime(str(text))
        return when.replace(tzinfo=when.tzinfo or timezone.utc).timestamp()
    return None
