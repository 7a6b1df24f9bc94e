"""HTTP headers as files spell them."""

from typing import Any


def header(headers: Any, name: str) -> str:
    """Names come in any letter case, and a cassette holds each value in a list."""
    for key, value in headers.items() if isinstance(headers, dict) else ():
        if str(key).lower() == name:
            return ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return ""
