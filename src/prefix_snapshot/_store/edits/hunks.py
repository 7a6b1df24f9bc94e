"""Builds an `Edit` from changed lines, and sets how much of a change is shown."""

from collections.abc import Iterable
from typing import Any

from prefix_snapshot._core.finding import Edit
from prefix_snapshot._prefix.prefix import text_digest
from prefix_snapshot._text import pluralize
from prefix_snapshot._text.difference import LIVE_CAUSES, describe_difference
from prefix_snapshot._text.line_diff import ChangedRange, diff_lines, measure_common_ends

# At most this many edits of tools are shown, and as many of text. A single edit gets more lines than each of several.
EDITS = 5
LINES_ALONE, LINES_AMONG_OTHERS = 6, 2
COUNTED = 200
CONTEXT_WIDTH = 110


def plain_edit(what: str, names: str = "", diff: Iterable[str] = (), **fields: Any) -> Edit:
    lines = tuple(diff)
    return Edit(what, names, lines, **{"key": text_digest(repr((what, names, lines))), **fields})


def hunk_edit(old: list[str], new: list[str], run: ChangedRange, limit: int, label: str = "") -> Edit:
    before, after = old[run.old.start : run.old.stop], new[run.new.start : run.new.stop]
    old_text, new_text = "\n".join(before), "\n".join(after)
    fields = describe_difference(old_text.strip("\n"), new_text.strip("\n"))
    cause = fields["cause"] if (old_text + new_text).strip() or "\r" in old_text + new_text else "whitespace"
    start, end = measure_common_ends(old_text, new_text)
    removed, inserted = (text[start : len(text) - end] for text in (old_text, new_text))
    # A live value differs in every test, and is one cause all the same.
    key = text_digest(
        cause
        if cause in (*LIVE_CAUSES, "line-ends", "unicode")
        else repr((removed, inserted, len(after) - len(before)))
    )
    diff = tuple(diff_lines(before, after, limit, label))
    return Edit("", "", diff, cause, key=key, needles=fields["needles"], inserted=inserted[:CONTEXT_WIDTH])


def format_remainder(count: int, shown: int, noun: str) -> str:
    return ("at least " if count == COUNTED else "") + pluralize(count - shown, f"more {noun}")
