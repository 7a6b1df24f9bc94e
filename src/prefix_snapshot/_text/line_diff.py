"""Every place where two texts differ, as lines that a person can read whatever the size of the texts."""

import re
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, islice
from typing import NamedTuple

from prefix_snapshot._text import common_prefix_length, escape_invisible, pluralize

LINE_END = "↵"
_MATCHED_AT_ONCE = 600
_ANCHORS_TRIED = 20
_WHOLE_LINE = 110
_MARGIN = 40
_WIDEST = 240
_WINDOWS = 3
_SNIFFED = 2000
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\ufffd]")
_BLANK = re.compile(r"\s")
_TOKEN = re.compile(r"\w{1,40}|.", re.DOTALL)


class ChangedRange(NamedTuple):
    """Items that gave way to others. One of the two may be empty."""

    old: range
    new: range


def find_changed_ranges(
    old: Sequence[Hashable], new: Sequence[Hashable], old_at: int = 0, new_at: int = 0
) -> Iterator[ChangedRange]:
    """Lazy, and long sequences are split at a shared item, since difflib can take quadratic time."""
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    old, new, old_at, new_at = old[start : len(old) - end], new[start : len(new) - end], old_at + start, new_at + start
    if max(len(old), len(new)) <= _MATCHED_AT_ONCE:
        for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            if tag != "equal":
                yield ChangedRange(
                    range(old_at + old_start, old_at + old_end), range(new_at + new_start, new_at + new_end)
                )
    elif anchor := _anchor(old, new):
        here, there = anchor
        yield from find_changed_ranges(old[:here], new[:there], old_at, new_at)
        yield from find_changed_ranges(old[here + 1 :], new[there + 1 :], old_at + here + 1, new_at + there + 1)
    else:
        yield ChangedRange(range(old_at, old_at + len(old)), range(new_at, new_at + len(new)))


def diff_lines(old: Sequence[str], new: Sequence[str], limit: int, label: str = "") -> list[str]:
    """Lines that replaced others, at most `limit` of each side. `label` stands before each."""
    sides: tuple[list[str], list[str]] = [], []
    for index in range(limit):
        before, after = (lines[index] if index < len(lines) else None for lines in (old, new))
        if before and after:
            for pair in _windows(before, after):
                for side, window in zip(sides, pair, strict=True):
                    side.append(window)
        else:
            for side, line in zip(sides, (before, after), strict=True):
                side += [] if line is None else [shorten(line) or LINE_END]
    shown = [f"{sign} {label}{line}" for sign, side in zip("-+", sides, strict=True) for line in side]
    rests = [(len(old) - limit, "removed"), (len(new) - limit, "added")]
    if left_out := " and ".join(f"{pluralize(count, 'more line')} {how}" for count, how in rests if count > 0):
        shown.append(f"  … {left_out}")
    return shown


def shorten(text: str, width: int = _WIDEST) -> str:
    """Spelled out, and cut where that takes more than `width` characters."""
    if len(text) <= width and len(spelled := escape_invisible(text)) <= width:
        return spelled
    widths = accumulate(len(escape_invisible(f"{character}.")) - 1 for character in text[:width])
    fitting = sum(so_far <= width for so_far in widths)
    if fitting == len(text):
        return escape_invisible(text)
    return escape_invisible(f"{text[:fitting]}…") + f" ({pluralize(len(text) - fitting, 'more character')})"


def is_binary(text: str) -> bool:
    """Of random bytes, one in nine is a control character that no text has."""
    sample = text[:_SNIFFED]
    return 20 * len(_CONTROL.findall(sample)) > max(len(sample), _WHOLE_LINE)


def measure_common_ends(old: str, new: str) -> tuple[int, int]:
    """How many characters both texts start with and end with, in whole words."""
    start = common_prefix_length(old, new)
    end = common_prefix_length(old[start:][::-1], new[start:][::-1])
    head, tail = old[max(start - _MARGIN, 0) : start][::-1], old[len(old) - end :][:_MARGIN]
    return start - len(_BLANK.split(head)[0]), end - len(_BLANK.split(tail)[0])


def _shared(old: Sequence[Hashable], new: Sequence[Hashable]) -> int:
    differing = (index for index, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))


def _anchor(old: Sequence[Hashable], new: Sequence[Hashable]) -> tuple[int, int] | None:
    """Where both have one item, near the middle."""
    nearby = range(len(old) // 2, min(len(old) // 2 + _ANCHORS_TRIED, len(old)))
    for here in nearby:
        if old.count(old[here]) == 1 and new.count(old[here]) == 1:
            return here, new.index(old[here])
    # In a text that repeats itself, the same place will do, counted from either end.
    for shift in (0, len(new) - len(old)):
        here = nearby.start
        if (
            here + shift >= 0
            and len(nearby) == _ANCHORS_TRIED
            and old[here : nearby.stop] == new[here + shift : nearby.stop + shift]
        ):
            return here, here + shift
    return None


def _windows(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Both lines, or if they are long, the surroundings of each change in them."""
    if max(len(old), len(new)) <= _WHOLE_LINE or old == new:
        yield shorten(old), shorten(new)
        return
    spans = [*islice(_changed_spans(old, new), _WINDOWS + 1)]
    for number, (before, after) in enumerate(spans[:_WINDOWS], 1):
        more = " (and more changes in this line)" if number == _WINDOWS < len(spans) else ""
        yield _around(old, before), _around(new, after) + more


def _changed_spans(old: str, new: str) -> Iterator[ChangedRange]:
    """In characters. Changes that lie close together are one."""
    start = common_prefix_length(old, new)
    end = common_prefix_length(old[start:][::-1], new[start:][::-1])
    tokens = [_TOKEN.findall(text, start, len(text) - end) for text in (old, new)]
    old_at, new_at = ([*accumulate(map(len, each), initial=start)] for each in tokens)
    span = None
    for run in find_changed_ranges(tokens[0], tokens[1]):
        before = range(old_at[run.old.start], old_at[run.old.stop])
        after = range(new_at[run.new.start], new_at[run.new.stop])
        if span and before.start - span.old.stop <= 2 * _MARGIN and len(span.old) < _WIDEST:
            span = ChangedRange(range(span.old.start, before.stop), range(span.new.start, after.stop))
            continue
        if span:
            yield span
        span = ChangedRange(before, after)
    if span:
        yield span


def _around(line: str, span: range) -> str:
    start, end = max(span.start - _MARGIN, 0), span.stop + _MARGIN
    # The margin may be all escapes, and must not push the change out of sight.
    while len(escape_invisible(line[start : span.start] + ".")) > 2 * _MARGIN:
        start += 1
    return shorten("…" * (start > 0) + line[start:end] + "…" * (end < len(line)))
