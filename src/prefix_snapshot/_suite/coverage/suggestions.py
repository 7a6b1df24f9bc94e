"""Ranks the functions that took or returned a prompt which is not guarded, as lines for `prefix_watch`."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator

from prefix_snapshot._capture.sightings import Sighting
from prefix_snapshot._suite.coverage.files import is_test_file, syntax_tree
from prefix_snapshot._suite.coverage.literal_text import GuardedText

_FAKE = re.compile(r"fake|stub|mock|dummy|scripted|deterministic|canned|replay|test_", re.IGNORECASE)
_PROMPT = re.compile(r"prompt|instruction|persona|system_(text|message)", re.IGNORECASE)
_MOST = 12


def suggestions(
    sightings: Iterable[Sighting], files: dict[str, bytes], guarded: GuardedText, static: Callable[[str], str]
) -> list[str]:
    prompt_files = b"\n".join(content for name, content in files.items() if _is_prompt_file(name))
    ranks: dict[str, tuple[int, int, int]] = {}
    for sighting in sightings:
        text = static(sighting.text)
        unguarded = guarded.unguarded_length(text)
        # A test that only builds a prompt guards nothing, even if others send text much like it.
        if not (unguarded or (sighting.is_alone and not guarded.holds(text))):
            continue
        for name in _names_at(syntax_tree(files.get(sighting.file, b"")), sighting, ""):
            is_quoted = any(
                len(piece) > 30 and piece.encode(errors="replace") in prompt_files for piece in guarded.pieces(text)[:5]
            )
            if fitness := _fitness(sighting, name, is_quoted):
                line = f"{sighting.module}:{name}{' -> return' * sighting.is_result}"
                ranks[line] = max(ranks.get(line, (0, 0, 0)), (fitness, unguarded, len(text)))
    return sorted(sorted(ranks), key=ranks.__getitem__, reverse=True)[:_MOST]


def _is_prompt_file(name: str) -> bool:
    return "prompt" in name.lower() and not is_test_file(name)


def _fitness(sighting: Sighting, name: str, is_quoted: bool) -> int:
    """A fake model sees the prompt whole and last. Next best is a function that says it builds one."""
    if not sighting.is_result:
        is_fake = is_test_file(sighting.file) or _FAKE.search(f"{sighting.file} {name}")
        return 6 if is_fake else 2
    if _PROMPT.search(name):
        return 3 + ("system" in name.lower()) + (not name.rpartition(".")[2].startswith("_"))
    return int(bool(is_quoted or _PROMPT.search(sighting.module) or sighting.text.lstrip().startswith("You are")))


def _names_at(node: ast.AST, sighting: Sighting, scope: str) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ClassDef):
            yield from _names_at(child, sighting, f"{scope}{child.name}.")
        elif isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            name = getattr(child, "name", "<lambda>")
            first_line = min(each.lineno for each in (child, *getattr(child, "decorator_list", ())))
            if (name, first_line) == (sighting.name, sighting.line) and (name != "<lambda>" or "<" in scope):
                yield scope + name
            yield from _names_at(child, sighting, f"{scope}{name}.<locals>.")
        else:
            yield from _names_at(child, sighting, scope)
