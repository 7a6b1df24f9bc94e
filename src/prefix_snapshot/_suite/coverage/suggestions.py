"""Ranks the functions that took or returned an unguarded prompt, as lines for `prefix_watch`."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from time import time

from prefix_snapshot._capture.prompt_candidates import PromptCandidate
from prefix_snapshot._rules.clock import is_now, list_clock_values
from prefix_snapshot._suite.coverage.files import syntax_tree
from prefix_snapshot._suite.coverage.literal_text import GuardedText
from prefix_snapshot._suite.source_files import is_test_file
from prefix_snapshot._text.live_values import TIME_OF_DAY

_FAKE = re.compile(r"fake|stub|mock|dummy|scripted|deterministic|canned|replay|test_", re.IGNORECASE)
_PROMPT = re.compile(r"prompt|instruction|persona\b|system_(text|message)|(build|make|get)_messages", re.IGNORECASE)
_MAX_SUGGESTIONS = 12
_MAX_FAKES = 6
_MIN_GAIN = 200
"""The characters that a further line has to guard."""


class _Role(IntEnum):
    """What a function does with a prompt, the least useful first.

    A fake model sees the whole prompt, and sees it last.
    """

    READER = 1
    RELAY = 2
    HELPER = 3
    BUILDER = 4
    SYSTEM_BUILDER = 5
    FAKE = 6
    BASE_OF_FAKES = 7


_WEIGHTS = {
    _Role.READER: 0.5,
    _Role.RELAY: 0.7,
    _Role.HELPER: 0.8,
    _Role.BUILDER: 0.85,
    _Role.SYSTEM_BUILDER: 0.9,
    _Role.FAKE: 1,
    _Role.BASE_OF_FAKES: 1,
}


@dataclass
class _WatchLine:
    line: str
    role: _Role
    pieces: set[str] = field(default_factory=set)
    """The sentences that a watch on the function would add to the guarded text."""
    holds_time: bool = False
    """Whether its text holds the current time, so that no update would record it."""

    @property
    def rank(self) -> tuple[int, int, str]:
        return -self.role, -sum(map(len, self.pieces)), self.line


def suggest_watch_lines(
    calls: Collection[PromptCandidate],
    files: dict[str, bytes],
    guarded: GuardedText,
    static: Callable[[str], str],
    is_real: Callable[[str], bool],
) -> tuple[list[str], list[str]]:
    """Return all lines worth a look, and the fewest lines that guard the most of the text that `is_real`."""
    lines = sorted(_list_watch_lines(calls, files, guarded, static), key=lambda line: line.rank)
    return _list_alternatives(lines), _choose_fewest(lines, is_real)


def _choose_fewest(lines: list[_WatchLine], is_real: Callable[[str], bool]) -> list[str]:
    """Take the line that adds the most, until no line adds much. Of two that add as much, the better role wins."""
    uncovered = set(filter(is_real, dict.fromkeys(piece for line in lines for piece in line.pieces)))

    def measure_gain(line: _WatchLine) -> float:
        return sum(map(len, line.pieces & uncovered)) * _WEIGHTS[line.role] * (0.2 if line.holds_time else 1)

    chosen: list[str] = []
    while (best := max(lines, key=measure_gain, default=None)) and measure_gain(best) >= (_MIN_GAIN if chosen else 1):
        chosen.append(best.line)
        uncovered -= best.pieces
    return chosen


def _list_alternatives(lines: list[_WatchLine]) -> list[str]:
    chosen: list[_WatchLine] = []
    for candidate in lines:
        fakes = [other for other in chosen if other.role >= _Role.FAKE]
        # Each fake serves tests of its own, and the best builder is an alternative to them all.
        rivals = [other for other in chosen if candidate.role < _Role.HELPER or other not in fakes]
        is_needless = candidate.pieces <= set().union(*(rival.pieces for rival in rivals))
        if len(fakes) < _MAX_FAKES if candidate.role >= _Role.FAKE else not is_needless:
            chosen.append(candidate)
    return [candidate.line for candidate in chosen[:_MAX_SUGGESTIONS]]


def _list_watch_lines(
    calls: Collection[PromptCandidate], files: dict[str, bytes], guarded: GuardedText, static: Callable[[str], str]
) -> Iterable[_WatchLine]:
    prompt_files = b"\n".join(text for name, text in files.items() if "prompt" in name.lower() and name[-3:] != ".py")
    overrides = Counter(base for base, *_ in {(other.overridden, other.file, other.line) for other in calls} if base)
    tree, static = cache(lambda file: syntax_tree(files.get(file, b""))), cache(static)
    candidates: dict[str, _WatchLine] = {}
    for call in calls:
        text = static(call.text)
        pieces = guarded.unguarded_pieces(text)
        # A test that only builds a prompt guards nothing, even if others send text much like it.
        if not pieces and call.is_alone and not guarded.holds(text):
            pieces = guarded.pieces(text)
        is_quoted = any(piece.encode(errors="replace") in prompt_files for piece in pieces[:5])
        for name in _find_qualified_names(tree(call.file), call, "") if pieces else ():
            line, role = f"{call.module}:{name}", _guess_role(call, name, is_quoted)
            if role is _Role.FAKE and overrides[call.overridden] > 2:
                line, role = call.overridden, _Role.BASE_OF_FAKES
            if role:
                line += " -> return" * call.is_result
                watch_line = candidates.setdefault(line, _WatchLine(line, role))
                watch_line.pieces.update(pieces)
                times = (value for value, _ in list_clock_values(text) if TIME_OF_DAY.search(value))
                watch_line.holds_time |= any(is_now(value, int(time())) for value in times)
    return candidates.values()


def _guess_role(call: PromptCandidate, name: str, is_quoted: bool) -> _Role | None:
    if not call.is_result:
        return _Role.FAKE if is_test_file(call.file) or _FAKE.search(f"{call.file} {name}") else _Role.RELAY
    own_name = name.rpartition("<locals>.")[2]
    if not _PROMPT.search(own_name):
        is_prompt = is_quoted or _PROMPT.search(call.module) or call.text.lstrip().startswith("You are")
        return _Role.READER if is_prompt else None
    if own_name.rpartition(".")[2].startswith("_"):
        return _Role.HELPER
    return _Role.SYSTEM_BUILDER if "system" in own_name.lower() else _Role.BUILDER


def _find_qualified_names(node: ast.AST, call: PromptCandidate, scope: str) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        if getattr(child, "end_lineno", call.line) < call.line:
            continue
        if isinstance(child, ast.ClassDef):
            yield from _find_qualified_names(child, call, f"{scope}{child.name}.")
        elif isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            name = getattr(child, "name", "<lambda>")
            first_line = min(other.lineno for other in (child, *getattr(child, "decorator_list", ())))
            if (name, first_line) == (call.name, call.line) and (name != "<lambda>" or "<" in scope):
                yield scope + name
            elif first_line <= call.line:
                yield from _find_qualified_names(child, call, f"{scope}{name}.<locals>.")
        else:
            yield from _find_qualified_names(child, call, scope)
