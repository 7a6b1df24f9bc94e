"""Tells the words that the product's own files spell out from those that a test or a caller supplies."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from prefix_snapshot._prefix.prefix import FILLED_IN
from prefix_snapshot._suite.project_files import ProjectFiles
from prefix_snapshot._suite.source_files import SourceFile
from prefix_snapshot._text import to_utf8

_SENTENCE_END = re.compile(r"(\s*\n\s*|(?<=[.!?。])\s+)")
_WORD = re.compile(r"\w+")
_ESCAPE = re.compile(r"\\[nrt]|\b[fr](?=[\"'])")
_END_LENGTH = 20
"""A source file may wrap a sentence or fill a value into it, so this much of either end shows where it is from."""
_MIN_LENGTH = 8
_PHRASE_WORDS = 3
_MAX_FRUITLESS_SEARCHES = 40
"""After so many unknown sentences in a row, only the files that supplied earlier ones are searched."""

Phrases = set[tuple[str, ...]]


class ProductText:
    """The project's files without its tests and docs."""

    def __init__(self, sources: ProjectFiles) -> None:
        self._sources = sources
        self._last_supplier: list[SourceFile] = []
        self._find_phrases: Callable[[SourceFile], Phrases] = lru_cache(maxsize=32)(_list_phrases)
        self._find_file = lru_cache(maxsize=4096)(self._search)
        self.keep_spelled_out = lru_cache(maxsize=512)(self._keep_spelled_out)

    def holds(self, sentence: str) -> bool:
        # The sentences of one prompt mostly come from one file.
        if supplier := _find_among(self._last_supplier, sentence) or self._find_file(sentence):
            self._last_supplier = [supplier]
        return supplier is not None

    def list_suppliers(self, text: str) -> list[SourceFile]:
        suppliers: list[SourceFile] = []
        self._trace(_SENTENCE_END.split(text)[::2], suppliers)
        return suppliers

    def _keep_spelled_out(self, texts: tuple[str, ...]) -> list[str]:
        """Return the texts with one placeholder for each run of words that no file spells out."""
        suppliers: list[SourceFile] = []
        kept = []
        for text in texts:
            pieces = _SENTENCE_END.split(text)
            origins = self._trace(pieces[::2], suppliers)
            pieces[::2] = map(self._keep_words, pieces[::2], origins)
            kept.append(re.sub(rf"{FILLED_IN}(?:\W*{FILLED_IN})+", FILLED_IN, "".join(pieces)))
        return kept

    def _trace(self, sentences: Sequence[str], suppliers: list[SourceFile]) -> list[SourceFile | None]:
        """Return the file that each sentence is from, and add those files to `suppliers`."""
        origins, fruitless = [], 0
        for sentence in sentences:
            origin = _find_among(suppliers, sentence) if sentence else None
            if not origin and len(sentence) >= _MIN_LENGTH and fruitless < _MAX_FRUITLESS_SEARCHES:
                origin = self._find_file(sentence)
                suppliers += [origin] if origin else []
            fruitless = 0 if origin else fruitless + 1
            origins.append(origin)
        # A short heading may come before the first sentence that shows the file.
        return [origin or _find_among(suppliers, sentence) for origin, sentence in zip(origins, sentences, strict=True)]

    def _search(self, sentence: str) -> SourceFile | None:
        files = [file for file in self._sources.files if file.role == "product"]
        whole = to_utf8(sentence)
        return next((file for file in files if whole in file.content), None) or _find_among(files, sentence)

    def _keep_words(self, sentence: str, origin: SourceFile | None) -> str:
        if not sentence or (origin and to_utf8(sentence) in origin.content):
            return sentence
        if not origin:
            return FILLED_IN
        words, phrases = _WORD.findall(sentence), self._find_phrases(origin)
        starts = (start for start in range(len(words)) if tuple(words[start : start + _PHRASE_WORDS]) in phrases)
        spelled_out = {start + offset for start in starts for offset in range(_PHRASE_WORDS)}
        kept = iter([word if index in spelled_out else FILLED_IN for index, word in enumerate(words)])
        return _WORD.sub(lambda _: next(kept), sentence)


def _find_among(files: Sequence[SourceFile], sentence: str) -> SourceFile | None:
    start, end = to_utf8(sentence[:_END_LENGTH]), to_utf8(sentence[-_END_LENGTH:])
    return next((file for file in files if start in file.content or end in file.content), None)


def _list_phrases(file: SourceFile) -> Phrases:
    words = _WORD.findall(_ESCAPE.sub(" ", file.content.decode(errors="replace")))
    return set(zip(*(words[start:] for start in range(_PHRASE_WORDS)), strict=False))
