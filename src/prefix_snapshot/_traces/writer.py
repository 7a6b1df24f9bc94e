"""Writes requests as the lines of a trace."""

import json
from typing import Any

from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._text.credentials import without_keys, without_secret_fields

# The fields that lead from a body or a response to where a provider takes credentials.
_TOWARDS_SECRETS = frozenset({"requests", "params", "response", "input", "tools", "mcp_servers"})


def trace_line(exchange: Exchange, test: str) -> str:
    """Empty for a body that is not a JSON object."""
    try:
        body = exchange.body if isinstance(exchange.body, dict) else json.loads(exchange.body)
        line: dict[str, Any] = {"test": test, "url": exchange.url, "request": _scrubbed(body)}
        if exchange.betas:
            line["headers"] = {"anthropic-beta": exchange.betas}
        if documents := [*map(_scrubbed, exchange.response())]:
            line["response"] = documents if len(documents) > 1 else documents[0]
        return json.dumps(line) + "\n" if isinstance(body, dict) else ""
    except (ValueError, RecursionError):
        return ""


def _scrubbed(value: Any, may_hold_secrets: bool = True) -> Any:
    if isinstance(value, str):
        return without_keys(value)
    if isinstance(value, list):
        return [_scrubbed(item, may_hold_secrets) for item in value]
    if not isinstance(value, dict):
        return value
    members = without_secret_fields(value) if may_hold_secrets else value
    return {key: _scrubbed(item, may_hold_secrets and key in _TOWARDS_SECRETS) for key, item in members.items()}
