"""Edits to system text and messages, by block and line."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from prefix_snapshot._core.finding import Edit
from prefix_snapshot._prefix.prefix import PrefixEntry, text_digest
from prefix_snapshot._store.edits.hunks import (
    CONTEXT_WIDTH,
    COUNTED,
    EDITS,
    LINES_ALONE,
    LINES_AMONG_OTHERS,
    format_remainder,
    hunk_edit,
    plain_edit,
)
from prefix_snapshot._text import common_prefix_length
from prefix_snapshot._text.difference import describe_difference
from prefix_snapshot._text.line_diff import ChangedRange, diff_lines, find_changed_ranges, is_binary, shorten
from prefix_snapshot._text.similarity import estimate_similarity


class _ChangedLines(NamedTuple):
    path: str
    old: list[str]
    new: list[str]
    run: ChangedRange


def block_edits(old: list[PrefixEntry], new: list[PrefixEntry]) -> list[Edit]:
    before, after = identities(old), identities(new)
    if before != after and sorted(before) == sorted(after):
        return [
            plain_edit(
                f"blocks changed places, from {new[next(find_changed_ranges(before, after)).new.start].path} on",
                cause="order",
            )
        ]
    pairs = (
        pair
        for run in find_changed_ranges(before, after)
        for pair in _pair_blocks(_slice_entries(old, run.old), _slice_entries(new, run.new))
    )
    places = [*islice((place for one, other in pairs for place in _find_changes(one, other)), COUNTED)]
    limit = LINES_ALONE if len(places) == 1 else LINES_AMONG_OTHERS
    edits = [place if isinstance(place, Edit) else _text_edit(place, limit) for place in places[:EDITS]]
    return [*edits, plain_edit(f"and {format_remainder(len(places), EDITS, 'edit')}")] if places[EDITS:] else edits


def identities(entries: Sequence[PrefixEntry]) -> list[tuple[str, str]]:
    return [(entry.label, entry.digest) for entry in entries]


def _pair_blocks(
    old: list[PrefixEntry], new: list[PrefixEntry]
) -> Iterator[tuple[PrefixEntry | None, PrefixEntry | None]]:
    """Pair each block with the block that it is an edit of. A block that only came or went is paired with None."""

    def alike(one: int, other: int) -> float:
        return estimate_similarity(old[one].text or "", new[other].text or "")

    while old or new:
        if not old or (len(new) > len(old) and alike(0, 1) > alike(0, 0)):
            yield None, new.pop(0)
        elif not new or (len(old) > len(new) and alike(1, 0) > alike(0, 0)):
            yield old.pop(0), None
        else:
            yield old.pop(0), new.pop(0)


def _find_changes(old: PrefixEntry | None, new: PrefixEntry | None) -> Iterator[Edit | _ChangedLines]:
    entry = new or old
    assert entry
    if not (old and new):
        what, text = f"{entry.path}: a block was {'added' if new else 'removed'}", entry.text or ""
        lines = _split_lines(text)
        if is_binary(text):
            what, lines = f"{what}: {len(text):,} characters of binary data, not shown", []
        diff = diff_lines(lines if old else [], lines if new else [], LINES_AMONG_OTHERS)
        needles = describe_difference(None, text)["needles"] if new else ()
        yield plain_edit(what, diff=diff, needles=needles, key=text_digest(f"{bool(new)} {entry.digest}"))
        return
    if old.label != new.label:
        yield plain_edit(f"{new.path}: {old.label} became {new.label}")
    if old.text is None or new.text is None or old.text == new.text:
        yield from [plain_edit(f"{new.path}: the text changed")] if old.digest != new.digest else []
    elif is_binary(old.text[(at := common_prefix_length(old.text, new.text)) :]) or is_binary(new.text[at:]):
        sizes = f"{len(old.text):,} characters became {len(new.text):,}"
        yield plain_edit(f"{new.path}: binary data differs from character {at + 1:,} on, and is not shown ({sizes})")
    else:
        before, after = _split_lines(old.text), _split_lines(new.text)
        yield from (_ChangedLines(new.path, before, after, run) for run in find_changed_ranges(before, after))


def _split_lines(text: str) -> list[str]:
    return text.split("\n") if text else []


def _text_edit(place: _ChangedLines, limit: int) -> Edit:
    path, old, new, run = place
    hunk = hunk_edit(old, new, run, limit)
    what = f"{path}, line {run.new.start + 1}"
    if run.old and run.new:
        return hunk._replace(what=f"{what}, column {common_prefix_length(old[run.old.start], new[run.new.start]) + 1}")
    # Lines that only come or go say little without the one before them.
    earlier = next(filter(str.strip, reversed(new[max(run.new.start - 2, 0) : run.new.start])), "")
    context = [f"  {shorten(earlier, CONTEXT_WIDTH)}"] if earlier else []
    needles = hunk.needles or describe_difference(None, earlier)["needles"]
    return hunk._replace(what=what, diff=(*context, *hunk.diff), needles=needles)


def _slice_entries(entries: list[PrefixEntry], indices: range) -> list[PrefixEntry]:
    return entries[indices.start : indices.stop]
