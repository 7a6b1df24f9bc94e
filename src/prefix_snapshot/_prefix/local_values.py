"""Finds the values in a text that belong to this machine or this day, so that the store can hold placeholders.

A value is recognised by what it is in this run. Text that a source file spells out is never a local value.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from prefix_snapshot._prefix.prefix import PLACEHOLDER, LocalValue
from prefix_snapshot._prefix.surroundings import (
    DAY_KINDS,
    FOLDER_NAME,
    LOOKALIKES,
    PATH_KINDS,
    TEMPORARY_KINDS,
    Surroundings,
)
from prefix_snapshot._text.live_values import CLOCK, TIME_OF_DAY, find_live_values

_CONTEXT_LENGTH = 24
# In a tool's JSON, a line break is spelled `\n`, which ends in a letter.
_START = r"(?:(?<![A-Za-z0-9_])|(?<=\\[nt]))"
_END = r"(?![A-Za-z0-9_]|[.-]\d)"
_PATH_START = r"(?:(?<![\w.~/-])|(?<=\\[nt])|(?<=file://))"
_PATH_END = r"(?![\w-]|\.\w)"
_REST_OF_PATH = re.compile(r"[\w./\\~-]*")
_ORDINARY = re.compile(r"/?[A-Za-z]+|/bin/\w+|3\.\d+|[+-][\d:]+|[A-Za-z]+ \d{4}")
"""Values that a text may well hold for other reasons: `root`, `bash`, `/app`, `3.12`, `March 2026`."""
_LABEL = re.compile(r"(?:[:=>@(]|\*\*|\bis|Python)[ `']*\Z")
# A folder is usually named after the product, so its name counts only where a label says that it is the folder's.
_LABELLED_FOLDER = re.compile(
    r"(?:[Pp]roject|[Rr]epo|[Rr]epository|[Dd]irectory|[Ff]older|[Ww]orkspace)(?: [Nn]ame)?\**[:=>][ *`']*"
    r"([\w.-]*\w)(?![\w/\\:-]|\.\w)"
)
_LOOKALIKE = re.compile(
    _START + "(?:" + "|".join(f"(?P<{kind}>{form})" for kind, form in LOOKALIKES.items()) + ")" + _END
)


class ValueInContext(NamedTuple):
    """A value, with the text before and after it on its line, up to the next value."""

    before: str
    value: str
    after: str


CheckSpelling = Callable[[Sequence[ValueInContext]], list[bool | None]]
"""Returns for each value True if a source file spells it out, False if one fills it in, and None if none has it."""


class LocalValueFinder:
    def __init__(self, surroundings: Surroundings, check_spelling: CheckSpelling) -> None:
        self._surroundings, self._check_spelling = surroundings, check_spelling
        self._patterns = {
            kind: re.compile(f"{_PATH_START}(?:{pattern}){_PATH_END}")
            for kind, pattern in surroundings.patterns.items()
        }
        self._values: dict[str, str] = {}
        self._listed_at = -1

    def find(self, text: str) -> list[LocalValue]:
        """Return the local values in a static prefix's text, in order. A date that comes with a time is none."""
        candidates = self.list_candidates(text)
        if any(value.kind in DAY_KINDS for value in candidates):
            times = [match.span() for match in CLOCK.finditer(text) if TIME_OF_DAY.search(match[0])]
            candidates = [value for value in candidates if value.kind not in DAY_KINDS or not _overlaps(value, times)]
        return self._drop_spelled_out(text, candidates)

    def find_in_messages(self, text: str) -> list[LocalValue]:
        """Return a message's local values. Temporary paths and dates get the placeholders of `find_live_values`."""
        values = []
        for value in self._drop_spelled_out(text, self.list_candidates(text)):
            if value.kind in TEMPORARY_KINDS and (rest := _REST_OF_PATH.match(text, value.end)):
                value = LocalValue(value.start, rest.end(), value.kind, "<path>")
            values.append(value)
        paths = [value for value in values if value.kind in PATH_KINDS]
        return remove_overlaps(paths, list_live_values(text), values)

    def find_lookalikes(self, text: str) -> list[LocalValue]:
        """Return what would be a local value on another machine or day, such as "Darwin" on Linux."""
        folders = [_make_value(*match.span(1), FOLDER_NAME) for match in _LABELLED_FOLDER.finditer(text)]
        others = [_make_value(*match.span(), match.lastgroup or "") for match in _LOOKALIKE.finditer(text)]
        return self._drop_spelled_out(text, remove_overlaps(folders, others))

    def list_spelled_out(self, text: str, values: Sequence[LocalValue]) -> list[LocalValue]:
        verdicts = self._check_spelling([*_add_contexts(text, values)]) if values else []
        return [value for value, is_spelled_out in zip(values, verdicts, strict=True) if is_spelled_out]

    def list_candidates(self, text: str) -> list[LocalValue]:
        """Return every place that has one of this run's values, whether or not a source file spells it out."""
        if self._listed_at != (hour := self._surroundings.utc_hour):
            self._values, self._listed_at = self._surroundings.list_values(), hour
        matches = []
        if names := [name for name in self._surroundings.folder_names if name in text]:
            labelled = _LABELLED_FOLDER.finditer(text)
            matches += [_make_value(*match.span(1), FOLDER_NAME) for match in labelled if match[1] in names]
        for value in [value for value in self._values if value in text]:
            kind = self._values[value]
            start, end = (_PATH_START, _PATH_END) if kind in PATH_KINDS else (_START, _END)
            # A path with dashes for its slashes is one folder's name within another path.
            start = r"(?<![\w-])" if value.startswith("-") and kind in PATH_KINDS else start
            matches += [_make_value(*match.span(), kind) for match in re.finditer(start + re.escape(value) + end, text)]
        for kind, pattern in self._patterns.items() if "/" in text or "\\" in text or "-" in text else ():
            matches += [_make_value(*match.span(), kind) for match in pattern.finditer(text)]
        if not matches:
            return []
        taken = [LocalValue(*match.span(), "", "") for match in PLACEHOLDER.finditer(text)]
        longest_first = sorted(matches, key=lambda value: (value.start, -value.end))
        return _join_neighbours(text, [value for value in remove_overlaps(taken, longest_first) if value.kind])

    def _drop_spelled_out(self, text: str, candidates: list[LocalValue]) -> list[LocalValue]:
        contexts = [*_add_contexts(text, candidates)]
        verdicts = self._check_spelling(contexts) if contexts else []
        values = []
        for index, (value, context, is_spelled_out) in enumerate(zip(candidates, contexts, verdicts, strict=True)):
            if is_spelled_out is None and _ORDINARY.fullmatch(context.value):
                # No file supplies the line, so an ordinary word counts only after a label, or beside another value.
                neighbours = [other for other in candidates[max(index - 1, 0) : index + 2] if other is not value]
                is_beside_value = any(
                    max(other.start - value.end, value.start - other.end) <= 3 for other in neighbours
                )
                is_spelled_out = not (is_beside_value or _LABEL.search(context.before))
            if not is_spelled_out:
                values.append(value)
        return values


def list_live_values(text: str) -> list[LocalValue]:
    """Return every date, time, id and temporary path, whether or not it belongs to this run."""
    return [LocalValue(start, end, kind, f"<{kind}>") for kind, start, end in find_live_values(text)]


def remove_overlaps(*groups: Iterable[LocalValue]) -> list[LocalValue]:
    """Return the values in order. Of two that overlap, the one from the earlier group is kept."""
    kept: list[LocalValue] = []
    covered: set[int] = set()
    for value in (value for group in groups for value in group):
        if covered.isdisjoint(span := range(value.start, value.end)):
            covered.update(span)
            kept.append(value)
    return sorted(kept)


def put_placeholders(text: str, values: Iterable[LocalValue]) -> str:
    pieces, position = [], 0
    for value in values:
        pieces += [text[position : value.start], value.placeholder]
        position = value.end
    return "".join([*pieces, text[position:]])


def _make_value(start: int, end: int, kind: str) -> LocalValue:
    return LocalValue(start, end, kind, f"<local:{kind}>")


def _overlaps(value: LocalValue, spans: list[tuple[int, int]]) -> bool:
    return any(start < value.end and value.start < end for start, end in spans)


def _join_neighbours(text: str, values: list[LocalValue]) -> list[LocalValue]:
    """One system calls itself "macOS 15.1" and another "Linux 6.8.0 #1 SMP", and each is one value."""
    joined = values[:1]
    for earlier, value in pairwise(values):
        if earlier.kind == value.kind == "system" and text[earlier.end : value.start] == " ":
            joined[-1] = joined[-1]._replace(end=value.end)
        else:
            joined.append(value)
    return joined


def _add_contexts(text: str, values: Sequence[LocalValue]) -> Iterator[ValueInContext]:
    for index, value in enumerate(values):
        start = max(values[index - 1].end if index else 0, value.start - _CONTEXT_LENGTH)
        end = min(values[index + 1].start if index + 1 < len(values) else len(text), value.end + _CONTEXT_LENGTH)
        before, after = (_split_lines(part) for part in (text[start : value.start], text[value.end : end]))
        yield ValueInContext(before[-1], text[value.start : value.end], after[0])


def _split_lines(text: str) -> list[str]:
    """Also split where a tool's JSON has a line break, a key or the end of a string, or where a mask has cut."""
    return re.split(rf'\r?\n|\\n|\\?"(?:: "|,?$)|{PLACEHOLDER.pattern}', text, flags=re.MULTILINE)
