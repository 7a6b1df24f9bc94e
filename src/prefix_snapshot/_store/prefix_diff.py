"""How one prefix differs from another: its model, settings, markers, tools and text."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from prefix_snapshot._core.finding import Edit, Excerpt
from prefix_snapshot._prefix.recipe import Entry, Prefix, text_digest
from prefix_snapshot._text import common_length, counted, visible
from prefix_snapshot._text.difference import LIVE_CAUSES, describe
from prefix_snapshot._text.json_diff import differing_members
from prefix_snapshot._text.likeness import shared_fraction
from prefix_snapshot._text.line_diff import Run, changed_span, diff_lines, runs, shortened

# What is shown of tools, and as much again of text. One edit alone gets more lines than each of several.
_EDITS = 5
_LINES_ALONE, _LINES_AMONG_OTHERS = 6, 2
_NAMES = 12
_COUNTED = 200
_NAME_WIDTH, _CONTEXT_WIDTH = 64, 110


class Difference(NamedTuple):
    what: str
    """A few words on all of it, with no prompt text."""
    block: int | None
    """The first block that differs. None if only settings do."""
    fields: dict[str, Any]
    """Those of a finding."""


def difference(old: Prefix, new: Prefix) -> Difference:
    parts = _edits_by_part(old, new)
    found = tuple(edit for part in parts.values() for edit in part)
    *others, last = [name for name, part in parts.items() if part] or ["prefix"]
    causes = {edit.cause for edit in found}
    block, fields = _first_difference(old, new)
    fields |= {"edits": found, "cause": causes.pop() if len(causes) == 1 else None, "needles": ()}
    return Difference(f"{', '.join(others)}{' and ' if others else ''}{last} changed", block, fields)


def edits(old: Prefix, new: Prefix) -> tuple[Edit, ...]:
    return tuple(edit for part in _edits_by_part(old, new).values() for edit in part)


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


def shared_blocks(old: Prefix, new: Prefix) -> int:
    """How many blocks both start with."""
    first = next(runs(_identities(old.blocks), _identities(new.blocks)), None)
    return first.new.start if first else len(new.blocks)


def changed_settings(old: Prefix, new: Prefix) -> list[str]:
    before, after = old.settings, new.settings
    return sorted(name for name in before | after if before.get(name) != after.get(name))


def tool_name(entry: Entry) -> str:
    """A hosted tool goes by its type. Empty if the store holds no text."""
    tool = _parsed(entry)
    if not isinstance(tool, dict):
        return ""
    levels = [tool, *(value for value in tool.values() if isinstance(value, dict))]
    names = (level.get(key) for key in ("name", "server_label", "type") for level in levels)
    return next((name for name in names if isinstance(name, str)), next(iter(tool), ""))


def _edits_by_part(old: Prefix, new: Prefix) -> dict[str, list[Edit]]:
    old_tools, new_tools = ([entry for entry in each.blocks if entry.label == "tool"] for each in (old, new))
    old_rest, new_rest = ([entry for entry in each.blocks if entry.label != "tool"] for each in (old, new))
    markers = _marker_edits(old.blocks, new.blocks)
    texts = _block_edits(old_rest, new_rest)
    # A marker that moves takes the prefix's end with it, though the request has the same blocks as before.
    if markers and len(old.blocks) != len(new.blocks) and shared_blocks(old, new) in (len(old.blocks), len(new.blocks)):
        gained = len(new.blocks) - len(old.blocks)
        markers.append(
            _edit(f"the prefix now ends {counted(abs(gained), 'block')} {'later' if gained > 0 else 'earlier'}")
        )
        texts = [] if gained < 0 else texts
    seen = "above the wire" if new.approximate else "on the wire"
    return {
        "capture": [_edit(f"the request is now seen {seen}")] if old.approximate != new.approximate else [],
        "model": [_value_edit("model", old.model, new.model)] if old.model != new.model else [],
        "settings": [_setting_edit(name, old, new) for name in changed_settings(old, new)],
        "breakpoints": markers,
        "tools": _tool_edits(old_tools, new_tools),
        "system text" if new.kind == "static" else "messages": texts,
    }


def _first_difference(old: Prefix, new: Prefix) -> tuple[int | None, dict[str, Any]]:
    if old.model != new.model:
        return 0, {"path": "model", "excerpt": Excerpt(visible(old.model), visible(new.model))}
    before, after, index = old.blocks, new.blocks, shared_blocks(old, new)
    if index < min(len(before), len(after)):
        one, other = before[index], after[index]
        return index, {"path": other.path} | (describe(one.text, other.text) if one.text and other.text else {})
    for position, (one, other) in enumerate(zip(before, after, strict=False)):
        if one.markers != other.markers:
            return position, {"path": other.path}
    if len(before) < len(after):
        return index, describe(None, after[index].text) | {"path": after[index].path}
    if len(before) > len(after):
        return index, describe(before[index].text, None) | {"path": before[index].path}
    name = next(iter(changed_settings(old, new)), "")
    values = (getattr(prefix.settings.get(name), "text", None) for prefix in (old, new))
    return None, describe(*values) | {"path": name, "line": None, "column": None}


def _edit(what: str, names: str = "", diff: Iterable[str] = (), **fields: Any) -> Edit:
    lines = tuple(diff)
    return Edit(what, names, lines, **{"key": text_digest(repr((what, names, lines))), **fields})


def _value_edit(name: str, old: str | None, new: str | None) -> Edit:
    diff = diff_lines([old] if old else [], [new] if new else [], 1)
    return _edit(f"{name} changed", diff=diff, needles=(f'"{new}"', f"'{new}'", new) if new else ())


def _setting_edit(name: str, old: Prefix, new: Prefix) -> Edit:
    values = [each.settings[name].text if name in each.settings else "(the default)" for each in (old, new)]
    return _value_edit(name, *values)._replace(needles=(name.rpartition(".")[2],))


def _marker_edits(old: list[Entry], new: list[Entry]) -> list[Edit]:
    before, after = _marks(old), _marks(new)
    # A marker stays where it was if blocks come or go before it, or behind it.
    if before == after or (_marks(old[::-1])[::-1] == _marks(new[::-1])[::-1] and not _only_extended(old, new)):
        return []
    gone, come = [mark for mark in before if mark not in after], [mark for mark in after if mark not in before]
    how = "changed" if gone and come else "added" if come else "removed"
    return [_edit(f"a breakpoint was {how}", diff=diff_lines(gone, come, _LINES_ALONE))]


def _only_extended(old: list[Entry], new: list[Entry]) -> bool:
    """Whether the system text is the same as far as both reach, and one reaches further."""
    before, after = ([entry.digest for entry in each if entry.label != "tool"] for each in (old, new))
    return len(before) != len(after) and all(one == other for one, other in zip(before, after, strict=False))


def _marks(blocks: list[Entry]) -> list[str]:
    seen: Counter[str] = Counter()
    marks = []
    for entry in blocks:
        seen[entry.label] += 1
        marks += [f"{ttl} on {entry.label} {seen[entry.label]}" for ttl in entry.markers]
    return marks


def _tool_edits(old: list[Entry], new: list[Entry]) -> list[Edit]:
    if _identities(old) == _identities(new):
        return []
    before, after = ({tool_name(entry): entry for entry in each} for each in (old, new))
    if "" in before or "" in after or (len(before), len(after)) != (len(old), len(new)):
        return _block_edits(old, new)
    found = []
    if added := [name for name in after if name not in before]:
        summaries = [f"+ {shortened(json.dumps(_parsed(after[name]), ensure_ascii=False))}" for name in added[:2]]
        needles = f"def {added[0]}(", f'"{added[0]}"', f"'{added[0]}'"
        found.append(_about_tools("added", added, diff=summaries, needles=needles))
    if removed := [name for name in before if name not in after]:
        found.append(_about_tools("removed", removed))
    old_order, new_order = [name for name in before if name in after], [name for name in after if name in before]
    if moved := [new_order[index] for run in runs(old_order, new_order) for index in run.new]:
        diff = diff_lines([", ".join(old_order)], [", ".join(new_order)], 1)
        found.append(_about_tools("moved", moved, diff=diff, cause="order"))
    edited = [name for name in new_order if before[name].digest != after[name].digest]
    limit = _LINES_ALONE if len(edited) == 1 else _LINES_AMONG_OTHERS
    found += [_tool_edit(name, before[name], after[name], limit) for name in edited[:_EDITS]]
    if rest := edited[_EDITS:]:
        found.append(_edit(f"and {counted(len(rest), 'more tool')} edited", _listed(rest)))
    return found


def _about_tools(how: str, names: list[str], **fields: Any) -> Edit:
    what = f"tool {how}" if len(names) == 1 else f"{len(names):,} tools {how}"
    return _edit(what, _listed(names), key=text_digest(repr((how, names))), **fields)


def _listed(names: list[str]) -> str:
    return ", ".join(shortened(name, _NAME_WIDTH) for name in names[:_NAMES]) + (", …" if names[_NAMES:] else "")


def _tool_edit(name: str, old: Entry, new: Entry, limit: int) -> Edit:
    hunks: list[Edit] = []
    for path, before, after, reordered in islice(differing_members(_parsed(old), _parsed(new)), _COUNTED):
        label = f"{shortened(path, _CONTEXT_WIDTH)}{' (keys)' if reordered else ''}: ".lstrip(": ")
        sides = [[] if text is None else text.split("\n") for text in (before, after)]
        for run in islice(runs(sides[0], sides[1]), _COUNTED - len(hunks)):
            hunk = _hunk(sides[0], sides[1], run, limit, label)
            hunks.append(hunk._replace(cause="order", needles=()) if reordered else hunk)
    diff = [line for hunk in hunks[:limit] for line in hunk.diff]
    diff += [f"  … {_more(len(hunks), limit, 'change')} in this tool"] if hunks[limit:] else []
    causes = {hunk.cause for hunk in hunks}
    return Edit(
        "tool edited",
        _listed([name]),
        tuple(diff),
        causes.pop() if len(causes) == 1 else None,
        key=text_digest(repr([name, *(hunk.key for hunk in hunks)])),
        needles=(*(needle for hunk in hunks[:1] for needle in hunk.needles), f"def {name}(", f'"{name}"'),
        inserted=hunks[0].inserted if hunks else "",
    )


def _block_edits(old: list[Entry], new: list[Entry]) -> list[Edit]:
    before, after = _identities(old), _identities(new)
    if before != after and sorted(before) == sorted(after):
        return [_edit(f"blocks changed places, from {new[next(runs(before, after)).new.start].path} on", cause="order")]
    pairs = (pair for run in runs(before, after) for pair in _paired(_part(old, run.old), _part(new, run.new)))
    places = [*islice((place for one, other in pairs for place in _places(one, other)), _COUNTED)]
    limit = _LINES_ALONE if len(places) == 1 else _LINES_AMONG_OTHERS
    found = [place if isinstance(place, Edit) else _text_edit(place, limit) for place in places[:_EDITS]]
    return [*found, _edit(f"and {_more(len(places), _EDITS, 'edit')}")] if places[_EDITS:] else found


def _more(count: int, shown: int, noun: str) -> str:
    return ("at least " if count == _COUNTED else "") + counted(count - shown, f"more {noun}")


def _paired(old: list[Entry], new: list[Entry]) -> Iterator[tuple[Entry | None, Entry | None]]:
    """Of the blocks that took the place of others: which is an edit of which."""

    def alike(one: int, other: int) -> float:
        return shared_fraction(old[one].text or "", new[other].text or "")

    while old or new:
        if not old or (len(new) > len(old) and alike(0, 1) > alike(0, 0)):
            yield None, new.pop(0)
        elif not new or (len(old) > len(new) and alike(1, 0) > alike(0, 0)):
            yield old.pop(0), None
        else:
            yield old.pop(0), new.pop(0)


class _Place(NamedTuple):
    path: str
    old: list[str]
    new: list[str]
    run: Run


def _places(old: Entry | None, new: Entry | None) -> Iterator[Edit | _Place]:
    entry = new or old
    assert entry
    if not (old and new):
        what, text = f"{entry.path}: a block was {'added' if new else 'removed'}", entry.text
        lines = [] if text is None else text.split("\n")
        diff = diff_lines(lines if old else [], lines if new else [], _LINES_AMONG_OTHERS)
        needles = describe(None, text)["needles"] if new else ()
        yield _edit(what, diff=diff, needles=needles, key=text_digest(f"{bool(new)} {entry.digest}"))
        return
    if old.label != new.label:
        yield _edit(f"{new.path}: {old.label} became {new.label}")
    if old.text is not None and new.text is not None and old.text != new.text:
        before, after = old.text.split("\n"), new.text.split("\n")
        yield from (_Place(new.path, before, after, run) for run in runs(before, after))
    elif old.digest != new.digest:
        yield _edit(f"{new.path}: the text changed")


def _text_edit(place: _Place, limit: int) -> Edit:
    path, old, new, run = place
    hunk = _hunk(old, new, run, limit)
    what = f"{path}, line {run.new.start + 1}"
    if run.old and run.new:
        return hunk._replace(what=f"{what}, column {common_length(old[run.old.start], new[run.new.start]) + 1}")
    # Lines that only come or go say little without the one before them.
    earlier = next(filter(str.strip, reversed(new[max(run.new.start - 2, 0) : run.new.start])), "")
    context = [f"  {shortened(earlier, _CONTEXT_WIDTH)}"] if earlier else []
    needles = hunk.needles or describe(None, earlier)["needles"]
    return hunk._replace(what=what, diff=(*context, *hunk.diff), needles=needles)


def _hunk(old: list[str], new: list[str], run: Run, limit: int, label: str = "") -> Edit:
    before, after = old[run.old.start : run.old.stop], new[run.new.start : run.new.stop]
    old_text, new_text = "\n".join(before), "\n".join(after)
    fields = describe(old_text.strip("\n"), new_text.strip("\n"))
    cause = fields["cause"] if (old_text + new_text).strip() else "whitespace"
    start, end = changed_span(old_text, new_text)
    removed, inserted = (text[start : len(text) - end] for text in (old_text, new_text))
    # A live value differs in every test, and is one cause all the same.
    key = text_digest(cause if cause in LIVE_CAUSES else repr((removed, inserted, len(after) - len(before))))
    diff = tuple(diff_lines(before, after, limit, label))
    return Edit("", "", diff, cause, key=key, needles=fields["needles"], inserted=inserted[:_CONTEXT_WIDTH])


def _part(entries: list[Entry], indices: range) -> list[Entry]:
    return entries[indices.start : indices.stop]


def _identities(entries: Sequence[Entry]) -> list[tuple[str, str]]:
    return [(entry.label, entry.digest) for entry in entries]


def _parsed(entry: Entry) -> Any:
    """None without text, or if a mask has cut through the JSON."""
    try:
        return json.loads(entry.text or "")
    except ValueError:
        return None
