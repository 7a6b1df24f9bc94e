"""Writes requests as the lines of a trace."""

import json
from datetime import datetime, timezone

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs.trace import BODY_FIELDS
from prefix_snapshot._text.credentials import hide_credentials, hide_url_secrets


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
    fields: Json = {"time": datetime.fromtimestamp(exchange.time or 0, timezone.utc).isoformat(timespec="microseconds")}
    if exchange.duration is not None:
        fields["duration"] = round(exchange.duration, 6)
    if status not in (None, 200):
        fields["status"] = status
    return _format_line(fields, exchange, body if isinstance(body, dict) else None)


def _parse_body(exchange: Exchange) -> object:
    return exchange.body if isinstance(exchange.body, dict) else json.loads(bytes(exchange.body))


def _format_line(fields: Json, exchange: Exchange, body: Json | None) -> str:
    line = fields | {"url": hide_url_secrets(exchange.url), "request": hide_credentials(body)}
    if exchange.betas:
        line["headers"] = {"anthropic-beta": exchange.betas}
    if exchange.approximate:
        line["approximate"] = True
    if body is not None and (documents := [*map(hide_credentials, exchange.response())]):
        line["response"] = documents if len(documents) > 1 else documents[0]
    return json.dumps(line) + "\n"
