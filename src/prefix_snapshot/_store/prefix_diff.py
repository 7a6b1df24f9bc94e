"""How one prefix differs from another: its model, settings, markers, tools and text."""

from typing import Any, NamedTuple

from prefix_snapshot._core.finding import Edit, Excerpt
from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._store.edits.blocks import block_edits, identities
from prefix_snapshot._store.edits.hunks import plain_edit
from prefix_snapshot._store.edits.markers import marker_edits
from prefix_snapshot._store.edits.tools import tool_edits
from prefix_snapshot._text import escape_invisible, join_words, pluralize
from prefix_snapshot._text.difference import describe_difference
from prefix_snapshot._text.line_diff import diff_lines, find_changed_ranges


class PrefixDifference(NamedTuple):
    what: str
    """A few words that sum up the change, with no prompt text."""
    block: int | None
    """The first block that differs. None if only settings do."""
    fields: dict[str, Any]
    """The fields for a finding about the change."""


def diff_prefixes(old: Prefix, new: Prefix) -> PrefixDifference:
    parts = _edits_by_part(old, new)
    edits = tuple(edit for part in parts.values() for edit in part)
    what = join_words([name for name, part in parts.items() if part] or ["prefix"])
    causes = {edit.cause for edit in edits}
    block, fields = _find_first_difference(old, new)
    fields |= {"edits": edits, "cause": causes.pop() if len(causes) == 1 else None, "needles": ()}
    return PrefixDifference(f"{what} changed", block, fields)


def list_edits(old: Prefix, new: Prefix) -> tuple[Edit, ...]:
    return tuple(edit for part in _edits_by_part(old, new).values() for edit in part)


def count_shared_blocks(old: Prefix, new: Prefix) -> int:
    """Return how many blocks both prefixes start with."""
    first = next(find_changed_ranges(identities(old.blocks), identities(new.blocks)), None)
    return first.new.start if first else len(new.blocks)


def list_changed_settings(old: Prefix, new: Prefix) -> list[str]:
    before, after = old.settings, new.settings
    return sorted(name for name in before | after if before.get(name) != after.get(name))


def _edits_by_part(old: Prefix, new: Prefix) -> dict[str, list[Edit]]:
    old_tools, new_tools = ([entry for entry in prefix.blocks if entry.label == "tool"] for prefix in (old, new))
    old_rest, new_rest = ([entry for entry in prefix.blocks if entry.label != "tool"] for prefix in (old, new))
    markers = marker_edits(old.blocks, new.blocks)
    texts = block_edits(old_rest, new_rest)
    # A marker that moves takes the prefix's end with it, though the request has the same blocks as before.
    if (
        markers
        and len(old.blocks) != len(new.blocks)
        and count_shared_blocks(old, new) in (len(old.blocks), len(new.blocks))
    ):
        gained = len(new.blocks) - len(old.blocks)
        markers.append(
            plain_edit(f"the prefix now ends {pluralize(abs(gained), 'block')} {'later' if gained > 0 else 'earlier'}")
        )
        texts = [] if gained < 0 else texts
    known = "no longer known, so the prefix is approximate" if new.approximate else "now known, so the prefix is exact"
    return {
        "capture": [plain_edit(f"its model and markers are {known}")] if old.approximate != new.approximate else [],
        "model": [_value_edit("model", old.model, new.model)] if old.model != new.model else [],
        "settings": [_setting_edit(name, old, new) for name in list_changed_settings(old, new)],
        "breakpoints": markers,
        "tools": tool_edits(old_tools, new_tools),
        "system text" if new.kind == "static" else "messages": texts,
    }


def _find_first_difference(old: Prefix, new: Prefix) -> tuple[int | None, dict[str, Any]]:
    if old.model != new.model:
        return 0, {"path": "model", "excerpt": Excerpt(escape_invisible(old.model), escape_invisible(new.model))}
    before, after, index = old.blocks, new.blocks, count_shared_blocks(old, new)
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
    name = next(iter(list_changed_settings(old, new)), "")
    values = (getattr(prefix.settings.get(name), "text", None) for prefix in (old, new))
    return None, describe_difference(*values) | {"path": name, "line": None, "column": None}


def _value_edit(name: str, old: str | None, new: str | None) -> Edit:
    diff = diff_lines([old] if old else [], [new] if new else [], 1)
    return plain_edit(f"{name} changed", diff=diff, needles=(f'"{new}"', f"'{new}'", new) if new else ())


def _setting_edit(name: str, old: Prefix, new: Prefix) -> Edit:
    values = [prefix.settings[name].text if name in prefix.settings else "(the default)" for prefix in (old, new)]
    return _value_edit(name, *values)._replace(needles=(name.rpartition(".")[2],))
