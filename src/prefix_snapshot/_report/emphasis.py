"""Finds the changed words in the lines of a diff, for the formats that can mark them."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from prefix_snapshot._text.line_diff import changed_span


class Line(NamedTuple):
    sign: str
    """Empty for a line that was neither removed nor added, which is all in `start`."""
    start: str
    changed: str = ""
    end: str = ""


def emphasised(diff: Sequence[str]) -> list[Line]:
    """An added line is compared with the removed one at the same place in the run before it."""
    lines: list[Line] = []
    removed: list[str] = []
    for sign, run in groupby(diff, key=lambda line: line[0] if line[:2] in ("- ", "+ ") else ""):
        texts = [line[2:] if sign else line for line in run]
        first = len(lines)
        lines += [Line(sign, text) for text in texts]
        for offset, (old, new) in enumerate(zip(removed, texts, strict=False)) if sign == "+" else ():
            start, end = changed_span(old, new)
            for index, text in ((first - len(removed) + offset, old), (first + offset, new)):
                stop = len(text) - end
                lines[index] = Line(lines[index].sign, text[:start], text[start:stop], text[stop:])
        removed = texts if sign == "-" else []
    return lines
