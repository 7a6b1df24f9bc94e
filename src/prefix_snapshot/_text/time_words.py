"""Readings of the clock that are too short to be sure of, such as a weekday. They decide advice, and no verdict."""

import re
from datetime import datetime, timedelta, timezone


def find_current_time_words(text: str) -> list[str]:
    """Where a text names this day, month or hour, each with the word before it."""
    now = datetime.now(timezone.utc)
    moments = [now.astimezone(zone) - timedelta(hours=ago) for zone in (None, timezone.utc) for ago in (0, 1)]
    spellings = dict.fromkeys(spelling for moment in moments for spelling in _spellings(moment))
    return re.findall(rf"(?:\S+ )?\b(?:{'|'.join(spellings)})\b", text)


def _spellings(moment: datetime) -> tuple[str, ...]:
    month, day = f"(?:{moment:%B}|{moment:%b})", f"0?{moment.day}(?:st|nd|rd|th)?"
    hour = f"0?(?:{moment.hour}|{moment.hour % 12 or 12})"
    return f"{day} {month}", f"{month} {day}", f"{month} {moment.year}", f"{moment:%A}", rf"{hour}:\d\d"
