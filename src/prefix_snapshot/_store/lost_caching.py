"""Tells a change that loses caching for good from one that only writes the cache once more."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from prefix_snapshot._prefix.prefix import MASKED, PLACEHOLDER, Prefix
from prefix_snapshot._prefix.surroundings import DAY_KINDS
from prefix_snapshot._store.stored_prompt import rebuild_prompt

GainsTestInput = Callable[[str, str], bool]
"""Takes an old text and a new one. Returns whether the new one has a value filled in that only a test spells out."""


class LostCaching(NamedTuple):
    why: str
    period: str = ""
    """How often the prefix is written anew, as in `Finding.period`. Empty if that is not the loss."""


def find_lost_caching(
    old: Prefix, new: Prefix, gains_test_input: GainsTestInput, *, is_older: bool
) -> LostCaching | None:
    """`is_older` says that an earlier release stored `old`, with its local values written out."""
    before, after = _join_texts(old), _join_texts(new)
    if new.kind == "static" and after is not None and (minimum := _find_unreached_minimum(old, new)):
        return LostCaching(f"it is under the {minimum:,} tokens from which {new.model} caches")
    if before is not None and after is not None:
        placeholders = Counter(PLACEHOLDER.findall(after)), Counter(PLACEHOLDER.findall(before))
        if not is_older and placeholders[0].total() > placeholders[1].total():
            gained = set(placeholders[0] - placeholders[1])
            is_daily = gained <= {f"<local:{kind}>" for kind in DAY_KINDS}
            period = "new value" if MASKED in gained else "day" if is_daily else "conversation"
            return LostCaching("it holds a value that varies at a new place", period)
        if gains_test_input(before, after):
            return LostCaching("it now holds a value that only a test spells out", "conversation")
    if not (old.approximate or new.approximate) and _count_markers(new) < _count_markers(old):
        # Without any marker, the prefix is cached with each conversation's messages only.
        is_unshared = not _count_markers(new) and rebuild_prompt(new).policy.has_breakpoints
        return LostCaching("it has lost a marker", "conversation" if is_unshared else "")
    return None


def _find_unreached_minimum(old: Prefix, new: Prefix) -> int | None:
    """Return the model's minimum if the new prefix is under it, and the old one was not under its own."""
    before, after = rebuild_prompt(old), rebuild_prompt(new)
    size = after.tokens_before(len(after.blocks))
    old_size = before.tokens_before(len(before.blocks)) if old.has_text else size
    is_lost = old_size >= before.policy.minimum and size < after.policy.minimum
    return after.policy.minimum if is_lost and new.model else None


def _join_texts(prefix: Prefix) -> str | None:
    return "\n".join(entry.text or "" for entry in prefix.entries) if prefix.has_text else None


def _count_markers(prefix: Prefix) -> int:
    return sum(len(entry.markers) for entry in prefix.blocks)
