"""Adds ANSI colours to the lines of the text report."""

import re
from collections.abc import Sequence

from prefix_snapshot._report.diff_highlight import highlight_changes

_RED, _GREEN, _YELLOW, _BOLD, _INVERSE = "31", "32", "33", "1", "7"
_HEADING_STYLES = {"error ": f"{_BOLD};{_RED}", "warning ": f"{_BOLD};{_YELLOW}"}
_DIFF_INDENT = re.compile(r"  (?=[-+] )")


def colour_lines(lines: Sequence[str]) -> list[str]:
    """Return the lines with headings and diffs coloured. The lines must already have passed `escape_for_log`."""
    painted = []
    diff = [line[2:] if _DIFF_INDENT.match(line) else "" for line in lines]
    for line, (sign, start, changed, end) in zip(lines, highlight_changes(diff), strict=True):
        if sign:
            colour = _RED if sign == "-" else _GREEN
            highlight = _paint(changed, f"{colour};{_INVERSE}")
            painted.append("  " + _paint(f"{sign} {start}", colour) + highlight + _paint(end, colour))
        else:
            style = next((style for word, style in _HEADING_STYLES.items() if line.startswith(word)), "")
            painted.append(_paint(line, style))
    return painted


def _paint(text: str, style: str) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if text and style else text
