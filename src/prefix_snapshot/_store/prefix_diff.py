"""How one prefix differs from another."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from prefix_snapshot._core.finding import Excerpt
from prefix_snapshot._prefix.recipe import Entry, Prefix
from prefix_snapshot._text import visible
from prefix_snapshot._text.difference import describe
from prefix_snapshot._text.likeness import shared_fraction


class Difference(NamedTuple):
    what: str
    """Empty for an edit to a block's text, which the excerpt shows."""
    block: int | None
    """The first block that is no longer read. None for a setting."""
    fields: dict[str, Any]


def difference(old: Prefix, new: Prefix) -> Difference:
    if old.model != new.model:
        excerpt = Excerpt(visible(old.model), visible(new.model))
        return Difference(f"the model was {old.model}", 0, {"path": "model", "excerpt": excerpt})
    before, after = old.blocks, new.blocks
    pairs = list(enumerate(zip(before, after, strict=False)))
    for index, (one, other) in pairs:
        if _identity(one) != _identity(other):
            return _block_difference(before[index:], after[index:], index)
    # A moved marker also moves the prefix's end, so it comes before the blocks that this adds or removes.
    for index, (one, other) in pairs:
        if one.markers != other.markers:
            return Difference(_marker_change(one.markers, other.markers), index, {"path": other.path})
    if len(before) != len(after):
        return _block_difference(before[len(pairs) :], after[len(pairs) :], len(pairs))
    name = min(name for name in old.settings | new.settings if old.settings.get(name) != new.settings.get(name))
    values = (getattr(prefix.settings.get(name), "text", None) for prefix in (old, new))
    return Difference(f"{name} changed", None, describe(*values) | {"path": name, "line": None, "column": None})


def likeness(prefixes: Mapping[str, Prefix], old_hash: str, new_hash: str) -> float:
    """From 0 to 1: how likely one prefix is an edit of the other. Negative if they are of different kinds."""
    old, new = prefixes.get(old_hash), prefixes.get(new_hash)
    if old_hash == new_hash or not (old and new):
        return float(old_hash == new_hash)
    if old.kind != new.kind:
        return -1
    shared = {entry.digest for entry in old.entries} & {entry.digest for entry in new.entries}
    rests = ["\n".join(entry.text or "" for entry in each.entries if entry.digest not in shared) for each in (old, new)]
    unchanged = len(shared) / max(len(old.entries), len(new.entries), 1)
    return 0.1 * (old.model == new.model) + 0.2 * unchanged + 0.6 * shared_fraction(*rests)


def _block_difference(before: list[Entry], after: list[Entry], index: int) -> Difference:
    """Takes the blocks from the first difference on."""
    still_there = not before or _identity(before[0]) in map(_identity, after)
    there_before = not after or _identity(after[0]) in map(_identity, before)
    if still_there and after and not (before and there_before):
        return Difference("a block was added", index, describe(None, after[0].text) | {"path": after[0].path})
    if there_before and not (after and still_there):
        fields = describe(before[0].text, None) | {"path": after[0].path if after else before[0].path}
        return Difference("a block was removed", index, fields)
    old, new = before[0], after[0]
    if old.digest == new.digest:
        return Difference(f"{old.label} became {new.label}", index, {"path": new.path})
    fields = describe(old.text, new.text) if old.text is not None and new.text is not None else {}
    if still_there:
        return Difference("blocks changed places", index, fields | {"path": new.path, "cause": "order"})
    return Difference("" if fields else "the text changed", index, fields | {"path": new.path})


def _marker_change(before: tuple[str, ...], after: tuple[str, ...]) -> str:
    if not (before and after):
        return f"a breakpoint was {'added' if after else 'removed'}"
    return f"a breakpoint went from {', '.join(before)} to {', '.join(after)}"


def _identity(entry: Entry) -> tuple[str, str]:
    return entry.label, entry.digest
