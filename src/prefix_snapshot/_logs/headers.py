"""HTTP headers as files spell them."""

from typing import Any


def header(headers: Any, name: str) -> str:
    """Names come in any letter case. Headers are a mapping, perhaps of lists, or a list of names and values."""
    if isinstance(headers, list):
        pairs = [(each.get("name"), each.get("value")) for each in headers if isinstance(each, dict)]
    elif isinstance(headers, dict):
        pairs = [*headers.items()]
    else:
        return ""
    found = [value if isinstance(value, list) else [value] for key, value in pairs if str(key).lower() == name]
    return ",".join(each.decode("latin-1") if isinstance(each, bytes) else str(each) for row in found for each in row)
