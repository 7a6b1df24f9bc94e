"""Ranks the functions that took or returned a prompt which is not guarded, as lines for `prefix_watch`."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache

from prefix_snapshot._capture.prompt_candidates import PromptCandidate
from prefix_snapshot._suite.coverage.files import syntax_tree
from prefix_snapshot._suite.coverage.literal_text import GuardedText
from prefix_snapshot._suite.source_files import is_test_file

_FAKE = re.compile(r"fake|stub|mock|dummy|scripted|deterministic|canned|replay|test_", re.IGNORECASE)
_PROMPT = re.compile(r"prompt|instruction|persona\b|system_(text|message)|(build|make|get)_messages", re.IGNORECASE)
_MOST = 12
_MOST_FAKES = 6


class _Kind(IntEnum):
    """Worst first. A fake model sees the prompt whole and last. A builder's name says what it returns."""

    READER = 1
    RELAY = 2
    HELPER = 3
    BUILDER = 4
    SYSTEM_BUILDER = 5
    FAKE = 6
    BASE_OF_FAKES = 7


@dataclass
class _Candidate:
    line: str
    kind: _Kind
    pieces: set[str] = field(default_factory=set)
    """The text that it would add to the guard."""

    @property
    def rank(self) -> tuple[int, int, str]:
        return -self.kind, -sum(map(len, self.pieces)), self.line


def suggestions(
    sightings: Collection[PromptCandidate], files: dict[str, bytes], guarded: GuardedText, static: Callable[[str], str]
) -> list[str]:
    chosen: list[_Candidate] = []
    for candidate in sorted(_candidates(sightings, files, guarded, static), key=lambda each: each.rank):
        fakes = [each for each in chosen if each.kind >= _Kind.FAKE]
        # Each fake serves tests of its own, and the best builder is an alternative to them all.
        rivals = [each for each in chosen if candidate.kind < _Kind.HELPER or each not in fakes]
        is_needless = candidate.pieces <= set().union(*(rival.pieces for rival in rivals))
        if len(fakes) < _MOST_FAKES if candidate.kind >= _Kind.FAKE else not is_needless:
            chosen.append(candidate)
    return [candidate.line for candidate in chosen[:_MOST]]


def _candidates(
    sightings: Collection[PromptCandidate], files: dict[str, bytes], guarded: GuardedText, static: Callable[[str], str]
) -> Iterable[_Candidate]:
    prompt_files = b"\n".join(text for name, text in files.items() if "prompt" in name.lower() and name[-3:] != ".py")
    overrides = Counter(base for base, *_ in {(each.overridden, each.file, each.line) for each in sightings} if base)
    tree, static = cache(lambda file: syntax_tree(files.get(file, b""))), cache(static)
    candidates: dict[str, _Candidate] = {}
    for sighting in sightings:
        text = static(sighting.text)
        pieces = guarded.unguarded_pieces(text)
        # A test that only builds a prompt guards nothing, even if others send text much like it.
        if not pieces and sighting.is_alone and not guarded.holds(text):
            pieces = guarded.pieces(text)
        is_quoted = any(piece.encode(errors="replace") in prompt_files for piece in pieces[:5])
        for name in _names_at(tree(sighting.file), sighting, "") if pieces else ():
            line, kind = f"{sighting.module}:{name}", _kind(sighting, name, is_quoted)
            if kind is _Kind.FAKE and overrides[sighting.overridden] > 2:
                line, kind = sighting.overridden, _Kind.BASE_OF_FAKES
            if kind:
                line += " -> return" * sighting.is_result
                candidates.setdefault(line, _Candidate(line, kind)).pieces.update(pieces)
    return candidates.values()


def _kind(sighting: PromptCandidate, name: str, is_quoted: bool) -> _Kind | None:
    if not sighting.is_result:
        return _Kind.FAKE if is_test_file(sighting.file) or _FAKE.search(f"{sighting.file} {name}") else _Kind.RELAY
    own_name = name.rpartition("<locals>.")[2]
    if not _PROMPT.search(own_name):
        is_prompt = is_quoted or _PROMPT.search(sighting.module) or sighting.text.lstrip().startswith("You are")
        return _Kind.READER if is_prompt else None
    if own_name.rpartition(".")[2].startswith("_"):
        return _Kind.HELPER
    return _Kind.SYSTEM_BUILDER if "system" in own_name.lower() else _Kind.BUILDER


def _names_at(node: ast.AST, sighting: PromptCandidate, scope: str) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        if getattr(child, "end_lineno", sighting.line) < sighting.line:
            continue
        if isinstance(child, ast.ClassDef):
            yield from _names_at(child, sighting, f"{scope}{child.name}.")
        elif isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            name = getattr(child, "name", "<lambda>")
            first_line = min(each.lineno for each in (child, *getattr(child, "decorator_list", ())))
            if (name, first_line) == (sighting.name, sighting.line) and (name != "<lambda>" or "<" in scope):
                yield scope + name
            elif first_line <= sighting.line:
                yield from _names_at(child, sighting, f"{scope}{name}.<locals>.")
        else:
            yield from _names_at(child, sighting, scope)
