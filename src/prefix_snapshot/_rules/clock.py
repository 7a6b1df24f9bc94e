"""Recognises values in a prefix that were made when the request was sent: the time, and random ids."""

import re
from collections.abc import Callable
from datetime import datetime, timezone
from functools import lru_cache
from typing import Any

from prefix_snapshot._text.difference import trim_common_ends
from prefix_snapshot._text.live_values import CLOCK, TIME_OF_DAY

_NUMBER = re.compile(r"\d+")
_HOUR_AND_MINUTE = re.compile(r"(?<![\d:+])(\d{1,2}):(\d\d)(?::(\d\d))?")
_UNIX_TIME = re.compile(r"(\d{10})(?:\d{3})*(?:\.\d+)?")
_RANDOM_ID = re.compile(
    r"\b[0-9a-f]{8}-[0-9a-f]{4}-[147][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}\b|(?<= at )0x[0-9a-f]{8,}(?=>)"
)
"""A UUID of a version that differs in every run, or an object's address."""
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# A prompt may have been built when its module was imported.
_RECENT_SECONDS = 3600
_RECENT_SECONDS_WITHOUT_DATE = 120


@lru_cache(maxsize=512)
def list_clock_values(text: str) -> list[tuple[str, int]]:
    """Return each distinct date or time in a text, with the offset of its first occurrence."""
    first_offsets = {match[0]: match.start() for match in reversed([*CLOCK.finditer(text)])}
    return sorted(first_offsets.items(), key=lambda value: value[1])


@lru_cache(maxsize=512)
def list_random_ids(text: str) -> list[tuple[str, int]]:
    return [(match[0], match.start()) for match in _RANDOM_ID.finditer(text)] if "-" in text or "0x" in text else []


@lru_cache(maxsize=4096)
def is_now(value: str, now: int) -> bool:
    """Whether a date or a time is that of the Unix time `now`, locally or in UTC. A time alone needs its seconds."""
    if unix := _UNIX_TIME.fullmatch(value):
        return abs(now - int(unix[1])) <= _RECENT_SECONDS
    moments = [datetime.fromtimestamp(now - ago, zone) for zone in (None, timezone.utc) for ago in (0, _RECENT_SECONDS)]
    if any(_names_day(value, moment) for moment in moments):
        return True
    # A whole minute is more likely a fixed time, such as an opening hour.
    time = _HOUR_AND_MINUTE.match(value)
    return bool(time and time[3] not in (None, "00") and _is_recent_time(time, now))


def find_current_minute(text: str, now: int, appears_in_source: Callable[[str], bool]) -> tuple[int, int] | None:
    """Return the span of a time of day that is the current one, with or without seconds, and that no file has typed."""
    for time in _HOUR_AND_MINUTE.finditer(text):
        with_word_before = text[max(time.start() - 6, 0) : time.end()].rpartition("\n")[2]
        if _is_recent_time(time, now) and not appears_in_source(with_word_before):
            return time.span()
    return None


def _is_recent_time(time: re.Match[str], now: int) -> bool:
    seconds = int(time[1]) * 3600 + int(time[2]) * 60 + int(time[3] or 0)
    half_day = 12 * 3600
    return any(
        (moment.hour * 3600 + moment.minute * 60 + moment.second - seconds) % half_day <= _RECENT_SECONDS_WITHOUT_DATE
        for moment in (datetime.fromtimestamp(now, zone) for zone in (None, timezone.utc))
    )


def _names_day(value: str, day: datetime) -> bool:
    numbers = [int(number) for number in _NUMBER.findall(value)]
    if _MONTHS[day.month - 1] in value:
        return numbers[0] == day.day and day.year in numbers
    orders = [[day.year, day.month, day.day]]
    for year in (day.year, day.year % 100):
        orders += [[day.day, day.month, year], [day.month, day.day, year]]
    return (numbers[:3] in orders and ":" not in value[:3]) or value.startswith(f"{day:%Y%m%d}")


def find_changed_clock(before: str, after: str) -> str:
    """Return the dates and times of a text that an earlier state of the text lacks."""
    before, after = trim_common_ends(before, after)
    return " ".join(value[0] for value in CLOCK.finditer(after) if value[0] not in before)


def period_fields(cause: str | None, value: str) -> dict[str, Any]:
    """Return the fields of a finding that say how often a live value's loss is paid. A date changes once a day."""
    if cause == "clock" and not TIME_OF_DAY.search(value):
        return {"recurring": False, "period": "day"}
    return {"recurring": True}
