"""Colours for the lines of the text report, on a terminal that has them."""

import re
from collections.abc import Sequence

from prefix_snapshot._report.emphasis import emphasised

_RED, _GREEN, _YELLOW, _BOLD, _INVERSE = "31", "32", "33", "1", "7"
_HEADINGS = {"error ": f"{_BOLD};{_RED}", "warning ": f"{_BOLD};{_YELLOW}"}
_INDENT = re.compile(r"  (?=[-+] )")


def colour_lines(lines: Sequence[str]) -> list[str]:
    """Takes lines that are inert."""
    painted = []
    diff = [line[2:] if _INDENT.match(line) else "" for line in lines]
    for line, (sign, start, changed, end) in zip(lines, emphasised(diff), strict=True):
        if sign:
            tone = _RED if sign == "-" else _GREEN
            painted.append(
                f"  {_paint(f'{sign} {start}', tone)}{_paint(changed, f'{tone};{_INVERSE}')}{_paint(end, tone)}"
            )
        else:
            style = next((style for word, style in _HEADINGS.items() if line.startswith(word)), "")
            painted.append(_paint(line, style))
    return painted


def _paint(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if text and style else text
