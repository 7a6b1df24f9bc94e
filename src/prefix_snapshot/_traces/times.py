"""Times and durations as files spell them."""

from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

import msgspec

from prefix_snapshot._core.errors import InputError

_LATEST = 1e11
"""As seconds this is the year 5138, and as milliseconds 1973."""


def moment(value: Any, field: str) -> float | None:
    """Unix seconds. A time without an offset is in UTC."""
    if value is None or value == "":
        return None
    if when := value if isinstance(value, datetime) else _iso(value):
        return (when if when.tzinfo else when.replace(tzinfo=timezone.utc)).timestamp()
    if (number := _number(value)) is None:
        raise InputError(f'"{field}" is neither an ISO 8601 time nor Unix seconds: {value!r:.60}')
    return number


def seconds(value: Any, field: str) -> float | None:
    if value is None or value == "":
        return None
    if (number := _number(value)) is None:
        raise InputError(f'"{field}" is not a number of seconds: {value!r:.60}')
    return number


def _iso(value: Any) -> datetime | None:
    if not isinstance(value, str):
        return None
    try:
        # Python 3.10's own parser takes no Z, and only 3 or 6 decimals.
        return msgspec.convert(value, datetime)
    except ValueError:
        with suppress(ValueError):
            spelled = value.strip().upper().replace(",", ".").replace(" UTC", "Z")
            return datetime.fromisoformat(spelled.replace("Z", "+00:00")) if ":" in value else None
    return None


def _number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < _LATEST and not isinstance(value, bool) else None
