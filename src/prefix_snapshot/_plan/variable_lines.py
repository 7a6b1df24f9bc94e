"""Learns which lines of an agent's tools and system text vary, and patterns that find those lines and no other."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._text import common_prefix_length
from prefix_snapshot._text.credentials import hide_api_keys
from prefix_snapshot._text.secrets import hide_secrets

_FIXED_SHARE = 0.9
_MAX_PLACES = 8
_ANCHOR_LENGTH = 40
_MIN_LABEL_LENGTH = 3


class VariableText(NamedTuple):
    patterns: tuple[str, ...]
    shown: str
    """The fixed part of its lines, with an ellipsis for each value."""
    path: str
    holds_for_conversation: bool


class _Place(NamedTuple):
    """A run of lines between two fixed ones. Either is empty at the edge of a text."""

    after: str
    before: str
    is_in_tool: bool


def find_variable_texts(requests: Sequence[SimulatedRequest]) -> list[VariableText]:
    texts = {request: [*_list_texts(request.prompt)] for request in requests}
    counts = Counter(
        line for parts in texts.values() for line in {line for _, text in parts for line in text.split("\n")}
    )
    fixed = {line for line, count in counts.items() if count >= _FIXED_SHARE * len(requests) and line.strip()}

    runs: defaultdict[_Place, dict[SimulatedRequest, tuple[str, ...]]] = defaultdict(dict)
    paths: dict[_Place, str] = {}
    for request, parts in texts.items():
        for index, text in parts:
            for place, lines in _list_runs(text, fixed, index < request.prompt.system_start):
                runs[place][request] = (*runs[place].get(request, ()), *lines)
                paths.setdefault(place, request.prompt.path(index))

    samples = {text for parts in texts.values() for _, text in parts}
    found = [
        VariableText(*described, paths[place], _holds_for_conversation(values))
        for place, run in runs.items()
        if len(run) >= len(requests) / 4
        for values, described in _describe_run(place, run)
        if _varies(values) and not any(_touches_fixed_line(pattern, samples, fixed) for pattern in described[0])
    ]
    return [*{text.patterns: text for text in reversed(found)}.values()][::-1][:_MAX_PLACES]


def _list_texts(prompt: Prompt) -> Iterator[tuple[int, str]]:
    """Yield each text that a repair can take lines from, with the index of its block."""
    for index, block in enumerate(prompt.blocks[: prompt.messages_start]):
        if index >= prompt.system_start:
            yield from [(index, block.text)] if block.kind == "text" else []
        elif "\\n" in block.text:
            yield from ((index, text) for text in _list_descriptions(json.loads(block.text)) if "\n" in text.strip())


def _list_descriptions(node: Any) -> Iterator[str]:
    for key, value in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield from [value] if key == "description" and isinstance(value, str) else _list_descriptions(value)


def _list_runs(text: str, fixed: set[str], is_in_tool: bool) -> Iterator[tuple[_Place, list[str]]]:
    after, run = "", list[str]()
    for line in text.split("\n"):
        if line in fixed:
            yield from [(_Place(after, line, is_in_tool), run)] if run else []
            after, run = line, []
        elif line.strip():
            run.append(line)
    yield from [(_Place(after, "", is_in_tool), run)] if run else []


_Values = dict[SimulatedRequest, tuple[str, ...]]


def _describe_run(place: _Place, run: _Values) -> Iterator[tuple[_Values, tuple[tuple[str, ...], str]]]:
    """Yield the values of each part of a run, with its patterns and its fixed part.

    Lines with a label are told apart, since one may hold for a conversation and the next may not.
    """
    labelled = _label_lines([*run.values()])
    if labelled:
        for number, (pattern, shown) in enumerate(labelled):
            yield {request: lines[number : number + 1] for request, lines in run.items()}, ((pattern,), shown)
    elif place.after or place.before:
        start = f"(?<={_escape(place.after[-_ANCHOR_LENGTH:])}\\n)" if place.after else r"\A"
        end = f"(?=\\n{_escape(place.before[:_ANCHOR_LENGTH])})" if place.before else r"\Z"
        shown = f"{place.after[-_ANCHOR_LENGTH:]} …" if place.after else f"… {place.before[:_ANCHOR_LENGTH]}"
        yield from (
            [(run, ((f"{start}(?s:.*?){end}",), shown))] if _is_public(shown + place.before[:_ANCHOR_LENGTH]) else []
        )


def _label_lines(runs: list[tuple[str, ...]]) -> list[tuple[str, str]] | None:
    """Return a pattern and a fixed part for each line, or None unless all runs have the same kinds of line."""
    if len({len(lines) for lines in runs}) > 1:
        return None
    labels = [_label_line([*{*values}]) for values in zip(*runs, strict=True)]
    return None if None in labels else [label for label in labels if label]


def _label_line(values: list[str]) -> tuple[str, str] | None:
    """Values may begin alike by chance, as the times of one hour do. So a label ends at a colon, a digit or a word."""
    shared = min(values)[: common_prefix_length(min(values), max(values))]
    start = re.split(r"(?<=[:=：])|\d", shared, maxsplit=1)[0]  # noqa: RUF001
    start = start if start.endswith((":", "=", "：")) else re.sub(r"\w+$", "", start)  # noqa: RUF001
    if len(start.strip()) >= _MIN_LABEL_LENGTH and _is_public(start):
        return f"^{_escape(start[: 2 * _ANCHOR_LENGTH])}", f"{start[: 2 * _ANCHOR_LENGTH].rstrip()} …"
    shapes = {re.sub(r"\d+", "0", value) for value in values}
    if len(shapes) == 1 and "0" in (shape := shapes.pop()) and len(shape) <= 2 * _ANCHOR_LENGTH and _is_public(shape):
        return f"^{_escape(shape)}$".replace("0", r"\d+"), shape.replace("0", "…")
    return None


def _varies(values: _Values) -> bool:
    """A deploy changes a line once and for good. That is no reason to move it."""
    in_order = [*values.values()]
    return len(set(in_order)) > 2 or sum(one != other for one, other in pairwise(in_order)) > len(in_order) / 4 + 1


def _holds_for_conversation(values: _Values) -> bool:
    turns = [
        value == values[request.parent]
        for request, value in values.items()
        if request.parent in values and request.parent
    ]
    return sum(turns) >= _FIXED_SHARE * len(turns)


def _touches_fixed_line(pattern: str, texts: set[str], fixed: set[str]) -> bool:
    compiled = re.compile(pattern, re.MULTILINE)
    for text, match in ((each, found) for each in texts for found in compiled.finditer(each) if found[0]):
        start, end = text.rfind("\n", 0, match.start()) + 1, text.find("\n", match.end() - 1)
        if not fixed.isdisjoint(text[start : end if end >= 0 else None].split("\n")):
            return True
    return False


def _escape(text: str) -> str:
    """Unlike `re.escape`, this leaves blanks and dashes alone. People read these patterns."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)


def _is_public(text: str) -> bool:
    return hide_api_keys(hide_secrets(text)) == text
