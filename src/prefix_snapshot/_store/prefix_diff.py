"""How one prefix differs from another: its model, settings, markers, tools and text."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from prefix_snapshot._core.finding import Edit, Excerpt
from prefix_snapshot._prefix.recipe import Prefix
from prefix_snapshot._store.edits.blocks import block_edits, identities
from prefix_snapshot._store.edits.hunks import plain_edit
from prefix_snapshot._store.edits.markers import marker_edits
from prefix_snapshot._store.edits.tools import tool_edits
from prefix_snapshot._text import escape_invisible, pluralize
from prefix_snapshot._text.difference import describe_difference
from prefix_snapshot._text.line_diff import diff_lines, find_changed_ranges
from prefix_snapshot._text.similarity import estimate_similarity


class Difference(NamedTuple):
    what: str
    """A few words on all of it, with no prompt text."""
    block: int | None
    """The first block that differs. None if only settings do."""
    fields: dict[str, Any]
    """Those of a finding."""


def diff_prefixes(old: Prefix, new: Prefix) -> Difference:
    parts = _edits_by_part(old, new)
    found = tuple(edit for part in parts.values() for edit in part)
    *others, last = [name for name, part in parts.items() if part] or ["prefix"]
    causes = {edit.cause for edit in found}
    block, fields = _first_difference(old, new)
    fields |= {"edits": found, "cause": causes.pop() if len(causes) == 1 else None, "needles": ()}
    return Difference(f"{', '.join(others)}{' and ' if others else ''}{last} changed", block, fields)


def list_edits(old: Prefix, new: Prefix) -> tuple[Edit, ...]:
    return tuple(edit for part in _edits_by_part(old, new).values() for edit in part)


def prefix_similarity(prefixes: Mapping[str, Prefix], old_hash: str, new_hash: str) -> float:
    """From 0 to 1: how likely one prefix is an edit of the other. Negative if they are of different kinds."""
    old, new = prefixes.get(old_hash), prefixes.get(new_hash)
    if old_hash == new_hash or not (old and new):
        return float(old_hash == new_hash)
    if old.kind != new.kind:
        return -1
    shared = {entry.digest for entry in old.entries} & {entry.digest for entry in new.entries}
    rests = ["\n".join(entry.text or "" for entry in each.entries if entry.digest not in shared) for each in (old, new)]
    unchanged = len(shared) / max(len(old.entries), len(new.entries), 1)
    return 0.1 * (old.model == new.model) + 0.2 * unchanged + 0.6 * estimate_similarity(*rests)


def shared_blocks(old: Prefix, new: Prefix) -> int:
    """How many blocks both start with."""
    first = next(find_changed_ranges(identities(old.blocks), identities(new.blocks)), None)
    return first.new.start if first else len(new.blocks)


def changed_settings(old: Prefix, new: Prefix) -> list[str]:
    before, after = old.settings, new.settings
    return sorted(name for name in before | after if before.get(name) != after.get(name))


def _edits_by_part(old: Prefix, new: Prefix) -> dict[str, list[Edit]]:
    old_tools, new_tools = ([entry for entry in each.blocks if entry.label == "tool"] for each in (old, new))
    old_rest, new_rest = ([entry for entry in each.blocks if entry.label != "tool"] for each in (old, new))
    markers = marker_edits(old.blocks, new.blocks)
    texts = block_edits(old_rest, new_rest)
    # A marker that moves takes the prefix's end with it, though the request has the same blocks as before.
    if markers and len(old.blocks) != len(new.blocks) and shared_blocks(old, new) in (len(old.blocks), len(new.blocks)):
        gained = len(new.blocks) - len(old.blocks)
        markers.append(
            plain_edit(f"the prefix now ends {pluralize(abs(gained), 'block')} {'later' if gained > 0 else 'earlier'}")
        )
        texts = [] if gained < 0 else texts
    known = "no longer known, so the prefix is approximate" if new.approximate else "now known, so the prefix is exact"
    return {
        "capture": [plain_edit(f"its model and markers are {known}")] if old.approximate != new.approximate else [],
        "model": [_value_edit("model", old.model, new.model)] if old.model != new.model else [],
        "settings": [_setting_edit(name, old, new) for name in changed_settings(old, new)],
        "breakpoints": markers,
        "tools": tool_edits(old_tools, new_tools),
        "system text" if new.kind == "static" else "messages": texts,
    }


def _first_difference(old: Prefix, new: Prefix) -> tuple[int | None, dict[str, Any]]:
    if old.model != new.model:
        return 0, {"path": "model", "excerpt": Excerpt(escape_invisible(old.model), escape_invisible(new.model))}
    before, after, index = old.blocks, new.blocks, shared_blocks(old, new)
    if index < min(len(before), len(after)):
        one, other = before[index], after[index]
        return index, {"path": other.path} | (
            describe_difference(one.text, other.text) if one.text and other.text else {}
        )
    for position, (one, other) in enumerate(zip(before, after, strict=False)):
        if one.markers != other.markers:
            return position, {"path": other.path}
    if len(before) < len(after):
        return index, describe_difference(None, after[index].text) | {"path": after[index].path}
    if len(before) > len(after):
        return index, describe_difference(before[index].text, None) | {"path": before[index].path}
    name = next(iter(changed_settings(old, new)), "")
    values = (getattr(prefix.settings.get(name), "text", None) for prefix in (old, new))
    return None, describe_difference(*values) | {"path": name, "line": None, "column": None}


def _value_edit(name: str, old: str | None, new: str | None) -> Edit:
    diff = diff_lines([old] if old else [], [new] if new else [], 1)
    return plain_edit(f"{name} changed", diff=diff, needles=(f'"{new}"', f"'{new}'", new) if new else ())


def _setting_edit(name: str, old: Prefix, new: Prefix) -> Edit:
    values = [each.settings[name].text if name in each.settings else "(the default)" for each in (old, new)]
    return _value_edit(name, *values)._replace(needles=(name.rpartition(".")[2],))
