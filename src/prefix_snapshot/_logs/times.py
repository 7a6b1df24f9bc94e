"""Times and durations as files spell them."""

import re
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from prefix_snapshot._core.errors import InputError

_LATEST = 1e11
"""As seconds this is the year 5138, and as milliseconds 1973."""
_UNITS = (1, 1e3, 1e6, 1e9)
"""A Unix time's size tells whether it counts seconds, milliseconds, microseconds or nanoseconds."""
_ISO = re.compile(
    r"(\d{4})-?(\d\d)-?(\d\d)[T ](\d\d):?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)? ?(?:Z|UTC|([+-]\d\d)(?::?(\d\d))?)?"
)


def parse_time(value: Any, field: str) -> float | None:
    """Return Unix seconds. A time without an offset is taken to be in UTC."""
    if value is None or value == "":
        return None
    if when := _parse_iso(value) if isinstance(value, str) else isinstance(value, datetime) and value:
        # Go and .NET write a time that was never set as the year 1.
        if not 1970 <= when.year < 5000:
            raise InputError(f'"{field}" is not the time of a call: {value!r:.60}')
        return (when if when.tzinfo else when.replace(tzinfo=timezone.utc)).timestamp()
    for unit in _UNITS:
        if (number := _parse_number(value, unit)) is not None:
            return number
    raise InputError(f'"{field}" is neither an ISO 8601 time nor a Unix time: {value!r:.60}')


def parse_seconds(value: Any, field: str) -> float | None:
    if type(value) is float and 0 <= value < _LATEST:
        return value
    if value is None or value == "":
        return None
    if (number := _parse_number(value)) is None:
        raise InputError(f'"{field}" is not a number of seconds: {value!r:.60}')
    return number


def _parse_iso(text: str) -> datetime | None:
    # Digits alone are seconds, and a date alone is too coarse.
    if ":" not in text and "T" not in text:
        return None
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    # Python 3.10 takes no Z, no offset without its colon, no basic format, and only 3 or 6 decimals.
    if not (parts := _ISO.fullmatch(text.strip().upper())):
        return None
    year, month, day, hour, minute, second, decimals, hours, minutes = parts.groups("")
    clock = f"{hour}:{minute}:{second or '00'}.{decimals:0<6.6}{hours or '+00'}:{minutes or '00'}"
    with suppress(ValueError):
        return datetime.fromisoformat(f"{year}-{month}-{day}T{clock}")
    return None


def _parse_number(value: Any, unit: float = 1) -> float | None:
    try:
        number = float(value) / unit
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < _LATEST and not isinstance(value, bool) else None
