"""Moves the lines that vary out of a request's tools and system text."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from prefix_snapshot.layout._blocks import Json, tag_context
from prefix_snapshot.layout._context import add_trailing_context
from prefix_snapshot.layout._request import EditableRequest

Patterns = Iterable[str | re.Pattern[str]]


def move_variable_text(
    request: Mapping[str, Any], *, per_request: Patterns = (), per_conversation: Patterns = ()
) -> Json:
    """Return the request with some lines of its system text and its tools' descriptions moved to where they may vary.

    Each line that a regular expression touches is moved whole, in `<dynamic_context>` tags. `^` and `$` match at each
    line. Lines `per_conversation` go to the end of the system text, and lines `per_request` behind the last message.
    """
    editable = EditableRequest(request)
    trailing, lasting = _LineTaker(per_request), _LineTaker(per_conversation)

    def take(text: str) -> str:
        return lasting.take(trailing.take(text))

    editable.tools = [_edit_descriptions(tool, take) for tool in editable.tools]
    previous: Json | None = None
    for message in editable.system:
        for block in [*message.blocks]:
            if isinstance(text := block.get("text"), str):
                block["text"] = take(text)
            if block.get("text") == text or block["text"].strip():
                previous = block
                continue
            # Providers refuse an empty text. Its marker stays with the text before it.
            message.blocks = [other for other in message.blocks if other is not block]
            if previous and "cache_control" in block:
                previous.setdefault("cache_control", block["cache_control"])
    if not (trailing.lines or lasting.lines):
        return dict(request)
    if lasting.lines:
        if not editable.system:
            editable.add_system_message()
        editable.system[-1].add_text(tag_context("\n".join(lasting.lines)))
    moved = editable.build()
    return add_trailing_context(moved, "\n".join(trailing.lines)) if trailing.lines else moved


class _LineTaker:
    def __init__(self, patterns: Patterns) -> None:
        given = [patterns] if isinstance(patterns, str | re.Pattern) else patterns
        self._patterns = [re.compile(each, re.MULTILINE) if isinstance(each, str) else each for each in given]
        self.lines: list[str] = []

    def take(self, text: str) -> str:
        """Return a text without the lines that a pattern touches, and keep those."""
        taken: set[int] = set()
        for match in (match for pattern in self._patterns for match in pattern.finditer(text) if match[0]):
            first = text.count("\n", 0, match.start())
            taken.update(range(first, first + match[0].removesuffix("\n").count("\n") + 1))
        if not taken:
            return text
        lines = text.split("\n")
        self.lines += [lines[number] for number in sorted(taken)]
        return "\n".join(line for number, line in enumerate(lines) if number not in taken)


def _edit_descriptions(node: Any, edit: Callable[[str], str]) -> Any:
    """A description of one line stays as it is. It would be left empty, and some providers refuse that."""
    if isinstance(node, list):
        return [_edit_descriptions(item, edit) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: (edit(value) if "\n" in value.strip() else value) or value
        if key == "description" and isinstance(value, str)
        else _edit_descriptions(value, edit)
        for key, value in node.items()
    }
