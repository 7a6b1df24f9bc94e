"""Finds a file's literal text in prefixes, whatever a template, a quoting or an indentation has done to it."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import PurePath

from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._suite.coverage.files import syntax_tree

_BREAK = re.compile(
    r"\{#(?s:.*?)#\}|\{%.*?%\}|\{\{.*?\}\}|\$?\{[\w.\[\]!:]*\}|\$\w+|%(?:\(\w+\))?[sd]|<masked>|[{}\n]|(?<=[.!?])\s"
)
_ESCAPE = re.compile(r'\\(?:u([0-9a-fA-F]{4})|(["\\/])|[nrt])')
_KEY_OR_COMMENT = re.compile(
    r"""^#.*|^[ \t-]*["']?[a-z_][\w.-]*["']?\s*[:=](?:\s+[|>][+-]?\s*$)?|"\w+"\s*:""", re.MULTILINE
)
_WORD = re.compile(r"[^\W\d_]+")
_DATA_SUFFIXES = (".json", ".yaml", ".yml", ".toml")
_TELLING = 20
"""A shorter piece, such as a heading, may be in a prompt by chance."""


class GuardedText:
    def __init__(self, prefixes: Iterable[Prefix], masked: Callable[[str], str]) -> None:
        entries = {entry.digest: entry for prefix in prefixes for entry in prefix.entries if entry.text}
        texts = [entry.text or "" for entry in entries.values()]
        # Tools and schemas are JSON.
        self._text = " ".join(" ".join([*texts, *(_unescaped(text) for text in texts if "\\" in text)]).split())
        self._masked = masked

    def holds(self, text: str) -> bool:
        return " ".join(self._masked(text).split()) in self._text

    def unguarded_pieces(self, text: str) -> list[str]:
        return [piece for piece in self.pieces(text) if len(piece) >= _TELLING and piece not in self._text]

    def may_quote(self, content: bytes) -> bool:
        """A cheap first test: whether a file has a run of words in common with the prefixes."""
        return bool(self._phrases) and not self._phrases.isdisjoint(_phrases(content.decode(errors="replace")))

    def share_of(self, name: str, content: bytes) -> float | None:
        """None for a file with no literal text."""
        literals = [(piece, counts) for text, counts in _literals(name, content) for piece in self.pieces(text)]
        found = [piece for piece, _ in literals if piece in self._text]
        missing = [piece for piece, counts in literals if counts and piece not in self._text]
        if missing and max(map(len, found), default=0) < min(_TELLING, max(map(len, missing))):
            return 0.0
        guarded = sum(map(len, found))
        return guarded / (guarded + sum(map(len, missing))) if found else None

    def is_quoted_at_length(self, name: str, content: bytes) -> bool:
        """Whether the file is a source of the prefixes, and does not just have a stock phrase in common with them."""
        pieces = {piece: counts for text, counts in _literals(name, content) for piece in self.pieces(text)}
        found = sum(len(piece) for piece in pieces if len(piece) >= _TELLING and piece in self._text)
        return found >= 2 * _TELLING or 0 < found >= sum(len(piece) for piece in pieces if pieces[piece]) / 2

    def pieces(self, text: str) -> list[str]:
        """Sentences and lines, less what a template or a mask fills in."""
        pieces = (" ".join(piece.split()).strip("\"',[] ") for piece in _BREAK.split(self._masked(text)))
        return [piece for piece in pieces if _WORD.search(piece)]

    @cached_property
    def _phrases(self) -> set[tuple[str, ...]]:
        return set(_phrases(self._text))


def _phrases(text: str) -> Iterator[tuple[str, ...]]:
    words = _WORD.findall(text)
    return zip(*(words[start:] for start in range(5)), strict=False)


def _literals(name: str, content: bytes) -> Iterator[tuple[str, bool]]:
    """Each text, and whether it is a prompt even if no prefix holds it."""
    suffix = PurePath(name).suffix.lower()
    if suffix == ".py":
        yield from _strings(syntax_tree(content), counts=True)
        return
    text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")
    yield (_unescaped(_KEY_OR_COMMENT.sub("\n", text)) if suffix in _DATA_SUFFIXES else text), True


def _strings(node: ast.AST, counts: bool) -> Iterator[tuple[str, bool]]:
    """A docstring, a log line or an error's message is seldom a prompt, though a tool's docstring is."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value.split()) > 2:
        yield node.value, counts
    is_aside = isinstance(node, ast.Expr | ast.Raise | ast.Assert) and not _appends(node)
    for child in ast.iter_child_nodes(node):
        yield from _strings(child, counts and not is_aside)


def _appends(node: ast.AST) -> bool:
    method = getattr(getattr(getattr(node, "value", None), "func", None), "attr", None)
    return method in ("append", "extend", "write")


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else found[2] or "\n", text)
