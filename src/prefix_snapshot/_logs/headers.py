"""HTTP headers as files spell them."""

from typing import Any

# Fireworks and xAI send the requests with one value of these to one replica.
_AFFINITY_HEADERS = ("x-session-affinity", "x-grok-conv-id")


def find_header(headers: Any, name: str) -> str:
    """Return a header's values, joined by commas. `name` is in lower case, and the file's names may be in any.

    `headers` is a mapping to values or to lists of them, or a list of objects with a name and a value.
    """
    if isinstance(headers, list):
        pairs = [(header.get("name"), header.get("value")) for header in headers if isinstance(header, dict)]
    elif isinstance(headers, dict):
        pairs = [*headers.items()]
    else:
        return ""
    rows = [value if isinstance(value, list) else [value] for key, value in pairs if str(key).lower() == name]
    return ",".join(
        value.decode("latin-1") if isinstance(value, bytes) else str(value) for row in rows for value in row
    )


def has_affinity_header(headers: Any) -> bool | None:
    """Return None if the headers were not logged. Our own traces keep `anthropic-beta` alone."""
    if not headers or (isinstance(headers, dict) and headers.keys() == {"anthropic-beta"}):
        return None
    return any(find_header(headers, name) for name in _AFFINITY_HEADERS)
