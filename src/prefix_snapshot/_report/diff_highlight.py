"""Finds the changed words in the lines of a diff, for the formats that can highlight them."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from prefix_snapshot._text.line_diff import measure_common_ends


class HighlightedLine(NamedTuple):
    """A line of a diff, split into the changed words and the text before and after them."""

    sign: str
    """Either "-" or "+". Empty for a line that was neither removed nor added, whose whole text is in `start`."""
    start: str
    changed: str = ""
    end: str = ""


def highlight_changes(diff: Sequence[str]) -> list[HighlightedLine]:
    """Return the diff's lines, split around their changed words.

    Where added lines follow removed ones, the first added line is compared with the first removed line, and so on.
    """
    lines: list[HighlightedLine] = []
    removed: list[str] = []
    for sign, run in groupby(diff, key=lambda line: line[0] if line[:2] in ("- ", "+ ") else ""):
        texts = [line[2:] if sign else line for line in run]
        run_start = len(lines)
        lines += [HighlightedLine(sign, text) for text in texts]
        if sign == "+":
            for index, (old, new) in enumerate(zip(removed, texts, strict=False), run_start):
                common_start, common_end = measure_common_ends(old, new)
                lines[index - len(removed)] = _split_line("-", old, common_start, common_end)
                lines[index] = _split_line("+", new, common_start, common_end)
        removed = texts if sign == "-" else []
    return lines


def _split_line(sign: str, text: str, common_start: int, common_end: int) -> HighlightedLine:
    stop = len(text) - common_end
    return HighlightedLine(sign, text[:common_start], text[common_start:stop], text[stop:])
