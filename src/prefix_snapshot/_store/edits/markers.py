"""Edits to breakpoints."""

from collections import Counter

from prefix_snapshot._core.finding import Edit
from prefix_snapshot._prefix.prefix import PrefixEntry
from prefix_snapshot._prefix.record import Messages
from prefix_snapshot._store.edits.hunks import LINES_ALONE, plain_edit
from prefix_snapshot._text import pluralize
from prefix_snapshot._text.line_diff import diff_lines


def marker_edits(old: list[PrefixEntry], new: list[PrefixEntry]) -> list[Edit]:
    before, after = _describe_markers(old), _describe_markers(new)
    # A marker stays where it was if blocks come or go before it, or behind it.
    if before == after or (
        _describe_markers(old[::-1])[::-1] == _describe_markers(new[::-1])[::-1] and not _only_extended(old, new)
    ):
        return []
    gone, come = [mark for mark in before if mark not in after], [mark for mark in after if mark not in before]
    how = "changed" if gone and come else "added" if come else "removed"
    return [plain_edit(f"a breakpoint was {how}", diff=diff_lines(gone, come, LINES_ALONE))]


def _only_extended(old: list[PrefixEntry], new: list[PrefixEntry]) -> bool:
    """Whether the system text is the same as far as both reach, and one reaches further."""
    before, after = ([entry.digest for entry in entries if entry.label != "tool"] for entries in (old, new))
    return len(before) != len(after) and all(one == other for one, other in zip(before, after, strict=False))


def _describe_markers(blocks: list[PrefixEntry]) -> list[str]:
    seen: Counter[str] = Counter()
    marks = []
    for entry in blocks:
        seen[entry.label] += 1
        marks += [f"{ttl} on {entry.label} {seen[entry.label]}" for ttl in entry.markers]
    return marks


def describe_breakpoints(old: Messages, new: Messages) -> str:
    """Return how the breakpoints on a first request's messages changed, or "" if they did not."""
    before, after = (", ".join(map(_format_breakpoint, messages.breakpoints)) or "none" for messages in (old, new))
    return f"the breakpoints on the first request's messages went from {before} to {after}" if before != after else ""


def _format_breakpoint(breakpoint: str) -> str:
    where, _, ttl = breakpoint.partition(" ")
    if not where.isdecimal():
        return f"{ttl} {where}"
    return f"{ttl} at {pluralize(int(where), 'block')} before the end" if int(where) else f"{ttl} at the end"
