"""Values in a prefix that were live when the request was sent."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime, timezone
from functools import lru_cache
from typing import Any, NamedTuple

from prefix_snapshot._prefix.prefix import PrefixEntry
from prefix_snapshot._text.difference import trim_common_ends
from prefix_snapshot._text.live_values import CLOCK, TEMPORARY_PATH

_NUMBER = re.compile(r"\d+")
_TIME_OF_DAY = re.compile(r"(\d{1,2}):(\d\d):(\d\d)")
_UNIX_TIME = re.compile(r"(\d{10})(?:\d{3})*(?:\.\d+)?")
_FINER_THAN_A_DAY = re.compile(r":|\d{9}|\d{8}\D\d{6}")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# A prompt may have been built when its module was imported.
_RECENT_SECONDS = 3600
_RECENT_SECONDS_WITHOUT_DATE = 120


class LiveValue(NamedTuple):
    entry: PrefixEntry
    start: int
    end: int
    cause: str


def find_live_value(
    entries: Iterable[PrefixEntry], sent_at: float, appears_in_source: Callable[[str], bool]
) -> LiveValue | None:
    for entry in entries:
        for value, start, cause in _candidates(entry.text or ""):
            if (cause == "path" or _is_now(value, int(sent_at))) and not appears_in_source(value):
                return LiveValue(entry, start, start + len(value), cause)
    return None


@lru_cache(maxsize=512)
def _candidates(text: str) -> list[tuple[str, int, str]]:
    found = {match[0]: (match[0], match.start(), "clock") for match in reversed([*CLOCK.finditer(text)])}
    paths = TEMPORARY_PATH.finditer(text) if "pytest-of-" in text else ()
    return [*found.values(), *((path[0], path.start(), "path") for path in paths if "pytest-of-" in path[0])]


@lru_cache(maxsize=4096)
def _is_now(value: str, now: int) -> bool:
    if unix := _UNIX_TIME.fullmatch(value):
        return abs(now - int(unix[1])) <= _RECENT_SECONDS
    moments = [datetime.fromtimestamp(now - ago, zone) for zone in (None, timezone.utc) for ago in (0, _RECENT_SECONDS)]
    if any(_names_day(value, moment) for moment in moments):
        return True
    time = _TIME_OF_DAY.match(value)
    # A whole minute is more likely a fixed time, such as an opening hour.
    if time is None or time[3] == "00":
        return False
    seconds = int(time[1]) * 3600 + int(time[2]) * 60 + int(time[3])
    half_day = 12 * 3600
    return any(
        (moment.hour * 3600 + moment.minute * 60 + moment.second - seconds) % half_day <= _RECENT_SECONDS_WITHOUT_DATE
        for moment in moments[::2]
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
    """The clock values of a text that an earlier state of it lacks."""
    before, after = trim_common_ends(before, after)
    return " ".join(value[0] for value in CLOCK.finditer(after) if value[0] not in before)


def period_fields(cause: str | None, value: str) -> dict[str, Any]:
    """The fields of a finding that say when a live value's loss is paid. A date or a weekday changes once a day."""
    if cause == "clock" and not _FINER_THAN_A_DAY.search(value):
        return {"recurring": False, "period": "day"}
    return {"recurring": True}
