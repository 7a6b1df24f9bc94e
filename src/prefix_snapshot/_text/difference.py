"""Where two texts first differ, and the likely cause."""

import re
from typing import Any
from unicodedata import normalize

from prefix_snapshot._core.finding import Excerpt
from prefix_snapshot._text import common_prefix_length, escape_invisible
from prefix_snapshot._text.line_diff import LINE_END
from prefix_snapshot._text.live_values import classify_change

LIVE_CAUSES = ("clock", "id", "path")
_BEFORE, _AFTER = 40, 56
_CONTEXT = 200
_LONGEST_EXPLAINED = 200_000
_SHORTEST_NEEDLE = 12
_WORD = re.compile(r"\w+")
# Where text that is on one line of the prompt may be on several lines, or spelled otherwise, in a source file.
_SOURCE_BREAK = re.compile(r'"|\\[nrt"\\]')


def describe_difference(before: str | None, after: str | None) -> dict[str, Any]:
    """Return the fields of a finding that say how a block changed. None stands for a block that is not there."""
    old, new = before or "", after or ""
    at = common_prefix_length(old, new)
    line_start = old.rfind("\n", 0, at) + 1
    windows = [_cut_window(text, line_start, at, cross_line_end=False) for text in (old, new)]
    if windows[0] == windows[1]:
        windows = [_cut_window(text, line_start, at, cross_line_end=True) for text in (old, new)]
    old_middle, new_middle = trim_common_ends(old, new)
    return {
        "line": old.count("\n", 0, at) + 1,
        "column": at - line_start + 1,
        "excerpt": Excerpt(None if before is None else windows[0], None if after is None else windows[1]),
        "cause": _guess_cause(old_middle, new_middle, len(old) - at, len(new) - at) if before and after else None,
        "needles": _build_needles(new, line_start, at, len(new) - _measure_common_end(old[at:], new[at:])),
    }


def describe_value(text: str, start: int, end: int) -> dict[str, Any]:
    """Return the fields of a finding that point at a value which should not be in a text."""
    line_start = text.rfind("\n", 0, start) + 1
    return {
        "line": text.count("\n", 0, start) + 1,
        "column": start - line_start + 1,
        "excerpt": Excerpt(None, _cut_window(text, line_start, start, cross_line_end=False)),
        "needles": _build_needles(text, line_start, start, end),
    }


def trim_common_ends(old: str, new: str) -> tuple[str, str]:
    """Return both texts without most of their common start and end."""
    start = common_prefix_length(old, new)
    end = max(_measure_common_end(old[start:], new[start:]) - _CONTEXT, 0)
    start = max(start - _CONTEXT, 0)
    return old[start : len(old) - end], new[start : len(new) - end]


def find_changed_line(text: str, other: str) -> str:
    at = common_prefix_length(text, other)
    return text[text.rfind("\n", 0, at) + 1 : _line_end(text, at)].strip()


def _measure_common_end(old: str, new: str) -> int:
    return common_prefix_length(old[::-1], new[::-1])


def _line_end(text: str, at: int) -> int:
    end = text.find("\n", at)
    return len(text) if end < 0 else end


def _cut_window(text: str, line_start: int, at: int, *, cross_line_end: bool) -> str:
    start = max(line_start, at - _BEFORE)
    limit = len(text) if cross_line_end else _line_end(text, at)
    end = min(limit, at + _AFTER)
    return escape_invisible("…" * (start > line_start) + text[start:end].replace("\n", LINE_END) + "…" * (end < limit))


def _guess_cause(old: str, new: str, old_rest: int, new_rest: int) -> str | None:
    if old != new and old.replace("\r", "") == new.replace("\r", ""):
        return "line-ends"
    if old != new and not (old + new).isascii() and normalize("NFC", old) == normalize("NFC", new):
        return "unicode"
    if "".join(old.split()) == "".join(new.split()):
        return "whitespace"
    if max(len(old), len(new)) > _LONGEST_EXPLAINED:
        return "truncation" if new_rest < 60 else None
    if sorted(_WORD.findall(old)) == sorted(_WORD.findall(new)) and _WORD.findall(old) != _WORD.findall(new):
        return "order"
    if kind := classify_change(old, new):
        return kind
    return "truncation" if new_rest < 60 and old_rest > 2 * new_rest + 40 else None


def _build_needles(text: str, line_start: int, start: int, end: int) -> tuple[str, ...]:
    """Return texts to search the source for: the changed line, then parts of it, since a template lacks the value."""
    line_end = _line_end(text, start)
    end = min(max(end, start), line_end)
    head = _SOURCE_BREAK.split(text[max(line_start, start - _CONTEXT) : start])[-1]
    tail = _SOURCE_BREAK.split(text[start : min(line_end, start + _CONTEXT)])[0]
    whole_words = head[: head.rfind(" ") + 1]
    rest = _SOURCE_BREAK.split(text[end : min(line_end, end + _CONTEXT)])[0]
    from_word = head.removeprefix(whole_words) + tail
    near = (head[-24:] + tail[:24], head[-10:] + tail[:10], from_word[:40], head[-40:] + tail.partition(" ")[0])
    needles = (head + tail, *near, whole_words, rest.partition(" ")[2])
    return tuple(dict.fromkeys(needle.strip() for needle in needles if len(needle.strip()) >= _SHORTEST_NEEDLE))
