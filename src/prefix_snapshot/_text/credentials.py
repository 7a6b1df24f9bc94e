"""Credentials that travel inside a request body. Headers and query strings are dropped at capture."""

import json
import re

from xxhash import xxh3_64_hexdigest

from prefix_snapshot._core.exchange import Json, public_url

_SECRET_FIELDS = frozenset({"api_key", "authorization", "authorization_token", "fallback_credit_token", "headers"})
_URL_FIELDS = frozenset({"server_url", "url"})
# Each starts with a literal, which `re` finds far faster than one pattern with alternatives.
_KEY_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"sk-(?<![\w-]sk-)(?=[\w-]{0,40}\d)[\w-]{20,}",
        r"AKIA[0-9A-Z]{16}",
        r"AIza[\w-]{35}",
        r"gh[pousr]_[A-Za-z0-9]{36,}",
        r"Bearer (?=[\w.~+/-]{0,40}\d)[\w.~+/-]{24,}",
    )
]


def without_secret_fields(members: Json) -> Json:
    """A body, a tool or an MCP server entry without the fields that authenticate it."""
    return {
        key: public_url(value) if key in _URL_FIELDS and isinstance(value, str) else value
        for key, value in members.items()
        if key not in _SECRET_FIELDS
    }


def without_keys(text: str) -> str:
    """Replace API keys in prompt text by a short hash, so that a changed key still shows as a change."""
    for pattern in _KEY_PATTERNS:
        text = pattern.sub(lambda key: f"<credential {xxh3_64_hexdigest(key[0].encode())[:8]}>", text)
    return text


def readable(text: str, kind: str) -> str:
    """A block's text as diffs and snapshots show it."""
    return without_keys(json.dumps(json.loads(text), ensure_ascii=False, indent=2) if kind == "tool" else text)
