"""Values that differ from run to run: clock readings, ids and paths.

The patterns with public names are part of the hash recipe. A change to what they match needs a new format.
"""

import re

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_WEEKDAY = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? "
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_ZONE = r"(?: ?(?:Z\b|[+-]\d\d:?\d\d|UTC\b|GMT\b|[A-Z]{1,3}[SDE]T\b))?"
_TIME = rf"\d{{1,2}}:\d\d(?::\d\d(?:[.,]\d{{1,9}})?)?(?: ?[AaPp][Mm]\b)?{_ZONE}"
_DATE = "|".join(
    (
        r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}",
        r"\d{1,2}[-/.]\d{1,2}[-/.]\d{4}",
        r"\d\d/\d\d/\d\d",
        rf"{_MONTH}  ?{_DAY}(?:,?| {_TIME}) \d{{4}}",
        rf"{_DAY}[ -]{_MONTH},?[ -]\d{{4}}",
    )
)
_DATE_AND_TIME = rf"(?:{_WEEKDAY})?(?:{_DATE})(?:(?:T|,? (?:at )?){_TIME})?"
_COMPACT = r"20\d\d[01]\d[0-3]\d(?:[T_-]?[0-2]\d[0-5]\d[0-5]\dZ?)?"
_UNIX = r"(?:1[5-9]|2[01])\d{8}(?:\d{3}){0,3}(?:\.\d{1,9})?"

CLOCK = re.compile(rf"(?=[\dJFMASONDTW])(?<!\d)(?:{_DATE_AND_TIME}|{_TIME}|{_COMPACT}|{_UNIX})(?!\d)")
UUID = re.compile(r"(?<![0-9A-Fa-f])[0-9A-Fa-f]{8}(-?)(?:[0-9A-Fa-f]{4}\1){3}[0-9A-Fa-f]{12}(?![0-9A-Fa-f])")
TEMPORARY_PATH = re.compile(
    r"(?<![\w./\\:~-])(?:(?:/private)?/(?:tmp|var/tmp|var/folders)/"
    r"|(?:file://)?(?:/|[A-Za-z]:\\)[\w./\\~-]{0,200}?(?:pytest-of-|\\Temp\\))[\w./\\~-]*"
)
REPLY_ID = re.compile(r"\b(?:(?:srv)?toolu|tooluse|call|fc|msg|resp|chatcmpl)[_-](?=[\w-]{0,40}[\dA-Z])[\w-]{20,}")

TIME_OF_DAY = re.compile(r":|\d{9}|\d{8}\D\d{6}")
"""Tells whether a `CLOCK` value is finer than a day."""
_DIGIT = re.compile(r"\d")
# Wider than the recipe: these only say what kind of value two texts differ in.
_ANY_ID = re.compile(r"(?<![A-Za-z0-9])(?:\d{6,}|(?=[A-Za-z]{0,40}\d)[A-Za-z0-9]{8,}|[0-9a-f]{8,})(?![A-Za-z0-9])")
_ANY_PATH = re.compile(r"(?<![\w./\\:~-])(?:~?/[\w.-]+/|[A-Za-z]:\\)[\w./\\~-]+")
_BARE_DAY = re.compile(r"\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b")
_KINDS = ("path", _ANY_PATH), ("id", UUID), ("clock", CLOCK), ("clock", _BARE_DAY), ("id", _ANY_ID)


def find_live_values(text: str) -> list[tuple[str, int, int]]:
    """Return the kind (id, path or clock), the start and the end of each such value, in order."""
    values = []
    has_path = "/" in text or "\\" in text
    for kind, pattern in ("id", REPLY_ID), ("path", TEMPORARY_PATH), ("id", UUID), ("clock", CLOCK):
        may_match = has_path if kind == "path" else pattern is REPLY_ID or _DIGIT.search(text)
        if may_match and (spans := [match.span() for match in pattern.finditer(text)]):
            values += [(kind, *span) for span in spans]
            # A later pattern must not match inside this value.
            text = pattern.sub(lambda match: "\0" * len(match[0]), text)
    return sorted(values, key=lambda value: value[1])


def classify_change(before: str, after: str) -> str | None:
    """Return "path", "id" or "clock" if two texts differ in nothing but such values."""
    kind = None
    for name, pattern in _KINDS:
        if kind is None and _list_matches(pattern, before) != _list_matches(pattern, after):
            kind = name
        before, after = pattern.sub("\0", before), pattern.sub("\0", after)
        if before == after:
            return kind
    return None


def find_value_at(line: str, position: int) -> tuple[str, int, int] | None:
    """Return the kind, the start and the end of the path, id or clock value at a position."""
    spans = ((name, *match.span()) for name, pattern in _KINDS for match in pattern.finditer(line))
    return next(((name, start, end) for name, start, end in spans if start <= position <= end), None)


def _list_matches(pattern: re.Pattern[str], text: str) -> list[str]:
    return [match[0] for match in pattern.finditer(text)]
