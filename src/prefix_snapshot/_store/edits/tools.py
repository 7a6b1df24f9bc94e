"""Edits to tools, by name."""

import json
from itertools import islice
from typing import Any

from prefix_snapshot._core.finding import Edit
from prefix_snapshot._prefix.recipe import PrefixEntry, text_digest
from prefix_snapshot._store.edits.blocks import block_edits, identities
from prefix_snapshot._store.edits.hunks import (
    CONTEXT_WIDTH,
    COUNTED,
    EDITS,
    LINES_ALONE,
    LINES_AMONG_OTHERS,
    hunk_edit,
    more,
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
    before, after = ({tool_name(entry): entry for entry in each} for each in (old, new))
    if "" in before or "" in after or (len(before), len(after)) != (len(old), len(new)):
        return block_edits(old, new)
    found = []
    if added := [name for name in after if name not in before]:
        summaries = [f"+ {shorten(json.dumps(_parsed(after[name]), ensure_ascii=False))}" for name in added[:2]]
        found.append(_about_tools("added", added, diff=summaries, needles=_definitions(added[0])))
    if removed := [name for name in before if name not in after]:
        found.append(_about_tools("removed", removed))
    old_order, new_order = [name for name in before if name in after], [name for name in after if name in before]
    if moved := [new_order[index] for run in find_changed_ranges(old_order, new_order) for index in run.new]:
        diff = diff_lines([", ".join(old_order)], [", ".join(new_order)], 1)
        found.append(_about_tools("moved", moved, diff=diff, cause="order"))
    edited = [name for name in new_order if before[name].digest != after[name].digest]
    limit = LINES_ALONE if len(edited) == 1 else LINES_AMONG_OTHERS
    found += [_tool_edit(name, before[name], after[name], limit) for name in edited[:EDITS]]
    if rest := edited[EDITS:]:
        found.append(plain_edit(f"and {pluralize(len(rest), 'more tool')} edited", _listed(rest)))
    return found


def tool_name(entry: PrefixEntry) -> str:
    """A hosted tool goes by its type. Empty if the store holds no text."""
    tool = _parsed(entry)
    if not isinstance(tool, dict):
        return ""
    levels = [tool, *(value for value in tool.values() if isinstance(value, dict))]
    names = (level.get(key) for key in ("name", "server_label", "type") for level in levels)
    return next((name for name in names if isinstance(name, str)), next(iter(tool), ""))


def _about_tools(how: str, names: list[str], **fields: Any) -> Edit:
    what = f"tool {how}" if len(names) == 1 else f"{len(names):,} tools {how}"
    return plain_edit(what, _listed(names), key=text_digest(repr((how, names))), **fields)


def _listed(names: list[str]) -> str:
    return ", ".join(shorten(name, _NAME_WIDTH) for name in names[:_NAMES]) + (", …" if names[_NAMES:] else "")


def _tool_edit(name: str, old: PrefixEntry, new: PrefixEntry, limit: int) -> Edit:
    hunks: list[Edit] = []
    for path, before, after, reordered, descriptions in islice(diff_json(_parsed(old), _parsed(new)), COUNTED):
        label = f"{shorten(path, CONTEXT_WIDTH)}{' (keys)' if reordered else ''}: ".lstrip(": ")
        sides = [[] if text is None else text.split("\n") for text in (before, after)]
        for run in islice(find_changed_ranges(sides[0], sides[1]), COUNTED - len(hunks)):
            hunk = hunk_edit(sides[0], sides[1], run, limit, label)
            hunks.append(hunk._replace(cause="order", needles=_needles(descriptions)) if reordered else hunk)
    diff = [line for hunk in hunks[:limit] for line in hunk.diff]
    diff += [f"  … {more(len(hunks), limit, 'change')} in this tool"] if hunks[limit:] else []
    causes = {hunk.cause for hunk in hunks}
    return Edit(
        "tool edited",
        _listed([name]),
        tuple(diff),
        causes.pop() if len(causes) == 1 else None,
        key=text_digest(repr([hunk.key for hunk in hunks])),
        needles=(*(needle for hunk in hunks[:1] for needle in hunk.needles), *_definitions(name)),
        inserted=hunks[0].inserted if hunks else "",
    )


def _needles(descriptions: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(needle for text in descriptions[:EDITS] for needle in describe_difference(None, text)["needles"][:1])


def _definitions(name: str) -> tuple[str, ...]:
    """How source code may introduce a tool."""
    return f'name="{name}"', f'"name": "{name}"', f"def {name}(", f'"{name}"', f"'{name}'"


def _parsed(entry: PrefixEntry) -> Any:
    """None without text, or if a mask has cut through the JSON."""
    try:
        return json.loads(entry.text or "")
    except ValueError:
        return None
