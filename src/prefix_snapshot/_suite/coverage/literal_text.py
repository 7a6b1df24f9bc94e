"""Finds a file's literal text in prefixes, whatever a template, a quoting or an indentation has done to it."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import PurePath

from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._suite.coverage.files import syntax_tree

_BREAK = re.compile(
    r"\{#(?s:.*?)#\}|\{%.*?%\}|\{\{.*?\}\}|\$?\{[\w.\[\]!:]*\}|\$\w+|%(?:\(\w+\))?[sd]"
    r"|<(?:masked|secret|filled in|local:\w+)>|[{}\n]|(?<=[.!?])\s"
)
_ESCAPE = re.compile(r'\\(?:u([0-9a-fA-F]{4})|(["\\/])|[nrt])')
_KEY_OR_COMMENT = re.compile(
    r"""^#.*|^[ \t-]*["']?[a-z_][\w.-]*["']?\s*[:=](?:\s+[|>][+-]?\s*$)?|"\w+"\s*:""", re.MULTILINE
)
_WORD = re.compile(r"[^\W\d_]+")
_DATA_SUFFIXES = (".json", ".yaml", ".yml", ".toml")
_MIN_PIECE_LENGTH = 20
"""A shorter piece, such as a heading, may be in a prompt by chance."""


def list_texts(prefixes: Iterable[Prefix]) -> list[str]:
    return [*{entry.text for prefix in prefixes for entry in prefix.entries if entry.text}]


class GuardedText:
    """Some prompt texts, in which the text of a file can be looked up."""

    def __init__(self, texts: list[str], masked: Callable[[str], str]) -> None:
        # Tools and schemas are JSON.
        self._text = " ".join(" ".join([*texts, *(_unescaped(text) for text in texts if "\\" in text)]).split())
        self._masked = masked

    def holds(self, text: str) -> bool:
        return " ".join(self._masked(text).split()) in self._text

    def unguarded_pieces(self, text: str) -> list[str]:
        return [piece for piece in self.pieces(text) if len(piece) >= _MIN_PIECE_LENGTH and piece not in self._text]

    def may_quote(self, content: bytes) -> bool:
        """A cheap first test: whether a file has a run of words in common with the prefixes."""
        return bool(self._phrases) and not self._phrases.isdisjoint(_phrases(content.decode(errors="replace")))

    def share_of(self, name: str, content: bytes) -> float | None:
        """Return the share of a file's literal text that the prompts hold, or None if the file has no such text."""
        literals = [
            (piece, is_prompt_text)
            for text, is_prompt_text in _list_literals(name, content)
            for piece in self.pieces(text)
        ]
        matched = [piece for piece, _ in literals if piece in self._text]
        missing = [piece for piece, is_prompt_text in literals if is_prompt_text and piece not in self._text]
        if missing and max(map(len, matched), default=0) < min(_MIN_PIECE_LENGTH, max(map(len, missing))):
            return 0.0
        guarded = sum(map(len, matched))
        return guarded / (guarded + sum(map(len, missing))) if matched else None

    def list_sentences(self, name: str, content: bytes) -> list[str]:
        """Return the pieces of a file's literal text that are too long to be in a prompt by chance."""
        return [piece for piece in self.list_pieces(name, content) if len(piece) >= _MIN_PIECE_LENGTH]

    def list_pieces(self, name: str, content: bytes) -> list[str]:
        return [piece for text, _ in _list_literals(name, content) for piece in self.pieces(text)]

    def is_quoted_at_length(self, name: str, content: bytes) -> bool:
        """Whether the file is a source of the prefixes, and does not just have a stock phrase in common with them."""
        pieces = {
            piece: is_prompt_text
            for text, is_prompt_text in _list_literals(name, content)
            for piece in self.pieces(text)
        }
        matched = sum(len(piece) for piece in pieces if len(piece) >= _MIN_PIECE_LENGTH and piece in self._text)
        return (
            matched >= 2 * _MIN_PIECE_LENGTH or 0 < matched >= sum(len(piece) for piece in pieces if pieces[piece]) / 2
        )

    def pieces(self, text: str) -> list[str]:
        """Return a text's sentences and lines, without what a template or a mask fills in."""
        pieces = (" ".join(piece.split()).strip("\"',[] ") for piece in _BREAK.split(self._masked(text)))
        return [piece for piece in pieces if _WORD.search(piece)]

    @cached_property
    def _phrases(self) -> set[tuple[str, ...]]:
        return set(_phrases(self._text))


def _phrases(text: str) -> Iterator[tuple[str, ...]]:
    words = _WORD.findall(text)
    return zip(*(words[start:] for start in range(5)), strict=False)


def _list_literals(name: str, content: bytes) -> Iterator[tuple[str, bool]]:
    """Yield each literal text of a file, and whether it counts as prompt text even if no prefix holds it."""
    suffix = PurePath(name).suffix.lower()
    if suffix == ".py":
        yield from _list_python_strings(syntax_tree(content), is_prompt_text=True)
        return
    text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", errors="replace")
    yield (_unescaped(_KEY_OR_COMMENT.sub("\n", text)) if suffix in _DATA_SUFFIXES else text), True


def _list_python_strings(node: ast.AST, is_prompt_text: bool) -> Iterator[tuple[str, bool]]:
    """Yield a module's strings. A docstring, a log line or an error's message counts only if a prefix holds it."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value.split()) > 2:
        yield node.value, is_prompt_text
    is_aside = isinstance(node, ast.Expr | ast.Raise | ast.Assert) and not _appends(node)
    for child in ast.iter_child_nodes(node):
        yield from _list_python_strings(child, is_prompt_text and not is_aside)


def _appends(node: ast.AST) -> bool:
    method = getattr(getattr(getattr(node, "value", None), "func", None), "attr", None)
    return method in ("append", "extend", "write")


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda matched: chr(int(matched[1], 16)) if matched[1] else matched[2] or "\n", text)
