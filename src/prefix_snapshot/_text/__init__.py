"""Small operations on prompt text that several layers share."""

import re
from collections.abc import Iterable
from typing import AnyStr

_MAYBE_INVISIBLE = re.compile(r"[^ -~]|\\(?=u\{)|(?<! ) +\Z")
_ESCAPE = re.compile(r"\\u\{([0-9a-f]{1,5}|10[0-9a-f]{4})\}")
# Python calls these printable, but they draw nothing: joiners, fillers and variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def escape_invisible(line: str) -> str:
    r"""Spell control and invisible characters and trailing blanks as `\u{20}`. `unescape_invisible` undoes it."""
    return _MAYBE_INVISIBLE.sub(_spell, line)


def unescape_invisible(line: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), line)


def _spell(match: re.Match[str]) -> str:
    text = match[0]
    if not text.isascii() and text.isprintable() and not _BLANK.match(text):
        return text
    return "".join(f"\\u{{{ord(character):x}}}" for character in text)


def common_prefix_length(first: AnyStr, second: AnyStr) -> int:
    """Return the length of the common start. It bisects, because prompts can be megabytes long."""
    if second.startswith(first):
        return len(first)
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        if first[low:middle] == second[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def to_utf8(text: str) -> bytes:
    """JSON can carry a lone surrogate, which strict UTF-8 refuses."""
    return text.encode("utf-8", "surrogatepass")


def pluralize(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def join_words(words: Iterable[str]) -> str:
    """Return "a, b and c"."""
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def format_duration(seconds: float) -> str:
    for unit, size in ("days", 86400), ("h", 3600), ("min", 60):
        if seconds >= size * (1 if unit == "min" else 2):
            return f"{seconds / size:,.1f}".removesuffix(".0") + f" {unit}"
    return f"{round(seconds, 2):g} s"
