"""Tells a value that a source file spells out from a value that the code fills in.

The file that supplies the words around the value decides. For "OS: Linux", a file with `OS: {name}` says that the
value is filled in, whatever a test or the README quotes.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from prefix_snapshot._prefix.local_values import ValueInContext
from prefix_snapshot._suite.project_files import ProjectFiles
from prefix_snapshot._suite.source_files import FileRole, ImportedPackages
from prefix_snapshot._text import to_utf8

_CONVINCING_LETTERS = 8
"""With fewer letters, a file may have the words beside a value by chance."""
_MAX_FRUITLESS_SEARCHES = 20
"""A text with more unknown values in a row was generated, and no file spells it out."""
_WORD = re.compile(r"\w[\w@.-]*\w")
_CONTEXT_LENGTH = 24
_MAX_NEW_LINES = 40
_LETTER = re.compile(r"[^\W\d_]")


class SpellingChecker:
    def __init__(self, root: Path, project_files: ProjectFiles) -> None:
        self._project_files = project_files
        self._packages = ImportedPackages(root)
        self._verdicts: dict[ValueInContext, tuple[bool | None, bytes]] = {}

    def check(self, values: Sequence[ValueInContext]) -> list[bool | None]:
        """Return for each value of one text True if it is spelled out, False if it is filled in, or else None."""
        verdicts: list[bool | None] = []
        supplier, fruitless = b"", 0
        for value in values:
            verdict: bool | None = None
            if _spells_out(supplier, value):
                verdict = True
            elif fruitless < _MAX_FRUITLESS_SEARCHES:
                if value not in self._verdicts:
                    self._verdicts[value] = self._search(value)
                verdict, content = self._verdicts[value]
                supplier = content or supplier
            fruitless = 0 if verdict is not None else fruitless + 1
            verdicts.append(verdict)
        return verdicts

    def gains_test_input(self, old: str, new: str) -> bool:
        """Whether an edit fills a test's own value into the product's text. In production each caller has another."""
        old_lines, old_words = set(old.split("\n")), set(_WORD.findall(old))
        new_lines = [line for line in new.split("\n") if line not in old_lines]
        for line in new_lines[:_MAX_NEW_LINES]:
            if "product" in self._project_files.list_roles(line.strip()):
                continue
            for word in _WORD.finditer(line):
                if word[0] not in old_words and self._is_quoted_by_tests_only(word[0]):
                    before = line[: word.start()][-_CONTEXT_LENGTH:]
                    if self._has_hole_for(ValueInContext(before, word[0], line[word.end() :][:_CONTEXT_LENGTH]), new):
                        return True
        return False

    def _is_quoted_by_tests_only(self, word: str) -> bool:
        list_roles = self._project_files.list_roles
        return "product" not in list_roles(word) and any("test" in list_roles(quote + word) for quote in "\"'")

    def _has_hole_for(self, value: ValueInContext, text: str) -> bool:
        """Without words before the value, it is enough that the rest of the text is the product's."""
        if _count_letters(value.before) < 2:
            return self._project_files.find_source_file(text) is not None
        products = (file.content for file in self._project_files.files if file.role == "product")
        return any(_fills_in(content, value._replace(after="")) for content in products)

    def _search(self, value: ValueInContext) -> tuple[bool | None, bytes]:
        """Return the verdict, and the content of the file that spells the value out, if one does."""
        is_convincing = max(map(_count_letters, (value.before, value.after))) >= _CONVINCING_LETTERS
        for contents in self._list_files_by_priority(value):
            templates = [content for content in contents if _fills_in(content, value)]
            suppliers = templates if templates and is_convincing else contents
            if content := next((content for content in suppliers if _spells_out(content, value)), None):
                return True, content
            if templates:
                return False, b""
        return None, b""

    def _list_files_by_priority(self, value: ValueInContext) -> Iterator[list[bytes]]:
        def with_role(*roles: FileRole) -> list[bytes]:
            return [file.content for file in self._project_files.files if file.role in roles]

        yield with_role("product")
        # No package can know a long path of this run, and reading the packages takes a moment.
        if value.value.count("/") < 3:
            yield self._packages.read()
        yield with_role("test")
        yield with_role("doc")


def _spells_out(content: bytes, context: ValueInContext) -> bool:
    before, value, after = context
    # A source file may wrap the line on either side of the value, so one convincing side is enough.
    spellings = [before.lstrip() + value] * (_count_letters(before) >= _CONVINCING_LETTERS)
    spellings += [value + after.rstrip()] * (_count_letters(after) >= _CONVINCING_LETTERS)
    if not spellings:
        line = (before + value + after).strip()
        is_distinctive = len(value) >= len("20260309") and any(map(str.isdigit, value))
        is_bare_word = not (is_distinctive or _count_letters(before + after))
        # A quoted word proves nothing, since code also has it to compare with: `system == "Linux"`.
        spellings = [f"\n{line}\n" if is_bare_word else line]
    return any(to_utf8(spelling) in content for spelling in spellings)


def _fills_in(content: bytes, context: ValueInContext) -> bool:
    """Whether a file has the words around a value, and a template's hole or the end of a string in its place."""
    before, after = to_utf8(context.before.lstrip()), to_utf8(context.after.rstrip())
    if _count_letters(context.before) >= 2:
        has_rest = _count_letters(context.after) < 2 or after[:10].strip() in content
        return before in content and has_rest and re.search(re.escape(before) + rb"""[{%$"']""", content) is not None
    return _count_letters(context.after) >= _CONVINCING_LETTERS and b"}" + after in content


def _count_letters(text: str) -> int:
    return len(_LETTER.findall(text))
