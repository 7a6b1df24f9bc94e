"""Writes requests as the lines of a trace."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from datetime import datetime, timezone
from typing import Any

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs.trace import BODY_FIELDS
from prefix_snapshot._text.credentials import hide_credentials, hide_url_secrets
from prefix_snapshot._text.secrets import hide_secrets, note_secrets

NO_RESPONSE = 0
"""The status of a call that got no response."""
_POSITION_FIELDS = ("type", "index", "output_index", "content_index", "contentBlockIndex")
_DELTA_FIELDS = {
    *("text", "delta", "content", "refusal", "thinking", "reasoning", "reasoning_content"),
    *("partial_json", "arguments", "input"),
}


def format_test_line(exchange: Exchange, test: str) -> str:
    """Return the line for a test's request, which has no time. It is empty if the body is no JSON object."""
    try:
        body = _parse_body(exchange)
        return _format_line({"test": test}, exchange, body) if isinstance(body, dict) else ""
    except (ValueError, RecursionError):
        return ""


def format_timed_line(exchange: Exchange, status: int | None) -> str:
    """Return the line for a live request. A body that cannot be read is left out of it.

    The line is empty for a call to another service that has a route of the same name.
    """
    try:
        body = _parse_body(exchange)
    except (ValueError, RecursionError):
        body = None
    if isinstance(body, dict) and body.keys().isdisjoint(BODY_FIELDS):
        return ""
    fields = _describe_timing(exchange)
    if status not in (None, 200):
        fields["status"] = status
    return _format_line(fields, exchange, body if isinstance(body, dict) else None)


def format_unanswered_line(exchange: Exchange, reply_id: str | None) -> str:
    """Return the line for a logged request that was changed since. Of its response, only the id still holds."""
    labels = {"partition": exchange.partition, "conversation": exchange.conversation, "test": exchange.test}
    fields = _describe_timing(exchange) | _hide({name: label for name, label in labels.items() if label})
    response = [{"id": reply_id}] if reply_id else []
    assert isinstance(exchange.body, dict)
    return _format_line(fields, replace(exchange, response=response.copy), exchange.body)


def _describe_timing(exchange: Exchange) -> Json:
    if exchange.time is None:
        return {}
    fields: Json = {"time": datetime.fromtimestamp(exchange.time, timezone.utc).isoformat(timespec="microseconds")}
    return fields if exchange.duration is None else fields | {"duration": round(exchange.duration, 6)}


def _parse_body(exchange: Exchange) -> object:
    return exchange.body if isinstance(exchange.body, dict) else json.loads(bytes(exchange.body))


def _format_line(fields: Json, exchange: Exchange, body: Json | None) -> str:
    note_secrets()
    line = fields | {"url": hide_url_secrets(exchange.url), "request": _hide(body)}
    if exchange.betas:
        line["headers"] = {"anthropic-beta": exchange.betas}
    if exchange.approximate:
        line["approximate"] = True
    if body is not None and (documents := exchange.response()):
        line["response"] = _hide_in_stream(documents) if len(documents) > 1 else _hide(documents[0])
    return json.dumps(line) + "\n"


def _hide(value: Any) -> Any:
    return hide_credentials(_hide_secrets_in_strings(value))


def _hide_secrets_in_strings(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _hide_secrets_in_strings(member) for name, member in value.items()}
    if isinstance(value, list):
        return [*map(_hide_secrets_in_strings, value)]
    return hide_secrets(value) if isinstance(value, str) else value


def _hide_in_stream(events: Sequence[Json]) -> list[Json]:
    """A credential may span several deltas. The first delta of such a text then gets all of it, and the others none."""
    events = deepcopy([*events])
    deltas: defaultdict[object, list[tuple[Json, str]]] = defaultdict(list)
    for place, holder, name in _list_deltas(events, ()):
        deltas[place].append((holder, name))
    for pieces in deltas.values():
        text = "".join(holder[name] for holder, name in pieces)
        if (hidden := _hide(text)) != text:
            for number, (holder, name) in enumerate(pieces):
                holder[name] = "" if number else hidden
    return [*map(_hide, events)]


def _list_deltas(value: Any, place: tuple[object, ...]) -> Iterator[tuple[object, Json, str]]:
    """Yield each streamed string as its place, the object that holds it, and its name. One text has one place."""
    if isinstance(value, list):
        for item in value:
            yield from _list_deltas(item, place)
    elif isinstance(value, dict):
        place += tuple(str(value.get(name)) for name in _POSITION_FIELDS)
        for name, member in value.items():
            if isinstance(member, str) and name in _DELTA_FIELDS:
                yield (*place, name), value, name
            else:
                yield from _list_deltas(member, (*place, name))
