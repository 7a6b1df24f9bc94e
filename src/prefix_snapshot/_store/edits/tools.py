"""Edits to tools, by name."""

import json
from itertools import islice
from typing import Any

from prefix_snapshot._core.finding import Edit
from prefix_snapshot._prefix.prefix import PrefixEntry, text_digest
from prefix_snapshot._store.edits.blocks import block_edits, identities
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
from prefix_snapshot._text import pluralize
from prefix_snapshot._text.difference import describe_difference
from prefix_snapshot._text.json_diff import diff_json
from prefix_snapshot._text.line_diff import diff_lines, find_changed_ranges, shorten

_NAMES = 12
_NAME_WIDTH = 64


def tool_edits(old: list[PrefixEntry], new: list[PrefixEntry]) -> list[Edit]:
    if identities(old) == identities(new):
        return []
    before, after = ({read_tool_name(entry): entry for entry in entries} for entries in (old, new))
    if "" in before or "" in after or (len(before), len(after)) != (len(old), len(new)):
        return block_edits(old, new)
    edits = []
    if added := [name for name in after if name not in before]:
        summaries = [f"+ {shorten(json.dumps(_parse_tool(after[name]), ensure_ascii=False))}" for name in added[:2]]
        edits.append(_edit_for_tools("added", added, diff=summaries, needles=_list_definition_needles(added[0])))
    if removed := [name for name in before if name not in after]:
        edits.append(_edit_for_tools("removed", removed))
    old_order, new_order = [name for name in before if name in after], [name for name in after if name in before]
    if moved := [new_order[index] for run in find_changed_ranges(old_order, new_order) for index in run.new]:
        diff = diff_lines([", ".join(old_order)], [", ".join(new_order)], 1)
        edits.append(_edit_for_tools("moved", moved, diff=diff, cause="order"))
    edited = [name for name in new_order if before[name].digest != after[name].digest]
    limit = LINES_ALONE if len(edited) == 1 else LINES_AMONG_OTHERS
    edits += [_tool_edit(name, before[name], after[name], limit) for name in edited[:EDITS]]
    if rest := edited[EDITS:]:
        edits.append(plain_edit(f"and {pluralize(len(rest), 'more tool')} edited", _list_names(rest)))
    return edits


def read_tool_name(entry: PrefixEntry) -> str:
    """Return a tool's name, or its type if it is a hosted tool. Return "" if the entry holds no tool's text."""
    tool = _parse_tool(entry) if entry.label == "tool" else None
    if not isinstance(tool, dict):
        return ""
    levels = [tool, *(value for value in tool.values() if isinstance(value, dict))]
    names = (level.get(key) for key in ("name", "server_label", "type") for level in levels)
    return next((name for name in names if isinstance(name, str)), next(iter(tool), ""))


def _edit_for_tools(how: str, names: list[str], **fields: Any) -> Edit:
    what = f"tool {how}" if len(names) == 1 else f"{len(names):,} tools {how}"
    return plain_edit(what, _list_names(names), key=text_digest(repr((how, names))), **fields)


def _list_names(names: list[str]) -> str:
    return ", ".join(shorten(name, _NAME_WIDTH) for name in names[:_NAMES]) + (", …" if names[_NAMES:] else "")


def _tool_edit(name: str, old: PrefixEntry, new: PrefixEntry, limit: int) -> Edit:
    hunks: list[Edit] = []
    members = []
    for path, before, after, reordered, descriptions in islice(diff_json(_parse_tool(old), _parse_tool(new)), COUNTED):
        members.append(path.rpartition(".")[2])
        label = f"{shorten(path, CONTEXT_WIDTH)}{' (keys)' if reordered else ''}: ".lstrip(": ")
        sides = [[] if text is None else text.split("\n") for text in (before, after)]
        for run in islice(find_changed_ranges(sides[0], sides[1]), COUNTED - len(hunks)):
            hunk = hunk_edit(sides[0], sides[1], run, limit, label)
            hunks.append(hunk._replace(cause="order", needles=_build_needles(descriptions)) if reordered else hunk)
    diff = [line for hunk in hunks[:limit] for line in hunk.diff]
    diff += [f"  … {format_remainder(len(hunks), limit, 'change')} in this tool"] if hunks[limit:] else []
    causes = {hunk.cause for hunk in hunks}
    return Edit(
        "tool edited",
        _list_names([name]),
        tuple(diff),
        causes.pop() if len(causes) == 1 else None,
        key=text_digest(repr([hunk.key for hunk in hunks])),
        needles=(*(needle for hunk in hunks[:1] for needle in hunk.needles), *_list_definition_needles(name)),
        inserted=hunks[0].inserted if hunks else "",
        members=tuple(members),
    )


def _build_needles(descriptions: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(needle for text in descriptions[:EDITS] for needle in describe_difference(None, text)["needles"][:1])


def _list_definition_needles(name: str) -> tuple[str, ...]:
    """Return the ways in which source code may introduce a tool."""
    return f'name="{name}"', f'"name": "{name}"', f"def {name}(", f'"{name}"', f"'{name}'"


def _parse_tool(entry: PrefixEntry) -> Any:
    """Return None if the entry has no text, or if a mask has cut through its JSON."""
    try:
        return json.loads(entry.text or "")
    except ValueError:
        return None
