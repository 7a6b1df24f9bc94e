"""JSON decoding that parses each tool and message once, though every turn of a conversation resends it."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from prefix_snapshot._core.exchange import Json

T = TypeVar("T")

NESTING_LIMIT = 200
_REMEMBERED_CHARACTERS = 32_000_000
_UNSETTLED = 6
"""The last elements of a history, whose markers may still move."""
_OBJECT_START = re.compile(r"[ \t\r\n]*\{[ \t\r\n]*")
_KEY = re.compile(r'"(\w+)"[ \t\r\n]*:[ \t\r\n]*')
_ARRAY_START = re.compile(r"\[[ \t\r\n]*(?=\{)")
_NEXT_ELEMENT = re.compile(r"[ \t\r\n]*(?:,[ \t\r\n]*(?=\{)|(\]))")
_NEXT_MEMBER = re.compile(r"[ \t\r\n]*(?:,[ \t\r\n]*|(\}))")
_raw_decode = json.JSONDecoder().raw_decode


class _Element(dict[str, Any]):
    """An array element that several bodies share, so it must not be changed."""

    __slots__ = ("derived", "deriver", "raw", "successor")
    derived: Any

    def __init__(self, members: Json, raw: str) -> None:
        super().__init__(members)
        self.raw = raw
        self.successor: _Element | None = None
        self.deriver: object = None


class _UnusualShape(Exception):
    pass


def _parse_value(text: str, at: int, depth: int) -> tuple[Any, int]:
    """`depth` counts the objects and arrays around the value. Python's own limit differs between versions."""
    value, end = _raw_decode(text, at)
    if type(value) is not str and depth + text.count("{", at, end) + text.count("[", at, end) > NESTING_LIMIT:
        level = [value]
        while level := [item for item in level if isinstance(item, dict | list)]:
            depth += 1
            if depth > NESTING_LIMIT:
                raise RecursionError
            level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
    return value, end


def derive_each(elements: list[Any], derive: Callable[[Any], T]) -> list[T]:
    """Like `map`, but a shared element remembers its result."""
    results = []
    for element in elements:
        if type(element) is not _Element:
            results.append(derive(element))
            continue
        if element.deriver is not derive:
            element.derived = derive(element)
            element.deriver = derive
        results.append(element.derived)
    return results


class SharingDecoder:
    """Gives what `json.loads` gives. Equal objects in a body's arrays come back as one and the same object."""

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self._elements: defaultdict[str, dict[str, _Element]] = defaultdict(dict)
        self._heads: dict[str, _Element] = {}
        self._beginnings: dict[str, tuple[str, list[_Element]]] = {}
        self._characters = 0

    def forget_histories(self) -> None:
        """Tools and system blocks recur from test to test. Messages would only weigh on the garbage collector."""
        for name in "messages", "input", "contents":
            self._elements.pop(name, None)

    def decode(self, text: str) -> Any:
        """Raises `ValueError`, or `RecursionError` past `NESTING_LIMIT`."""
        if self._characters > _REMEMBERED_CHARACTERS:
            self._forget()
        try:
            value, end = self._object(text, 0, 1)
        except (_UnusualShape, ValueError):
            value, end = _parse_value(text, len(text) - len(text.lstrip(" \t\r\n")), 0)
        return json.loads(text) if text[end:].strip(" \t\r\n") else value

    def _object(self, text: str, at: int, depth: int) -> tuple[Json, int]:
        members: Json = {}
        separator = _OBJECT_START.match(text, at)
        while separator and (key := _KEY.match(text, separator.end())):
            name, at = key[1], key.end()
            if array := _ARRAY_START.match(text, at):
                members[name], at = self._array(text, array.end(), name, depth + 1)
            elif name == "request" and depth == 1:
                members[name], at = self._object(text, at, depth + 1)
            else:
                members[name], at = _parse_value(text, at, depth)
            separator = _NEXT_MEMBER.match(text, at)
            if separator and separator[1]:
                return members, separator.end()
        raise _UnusualShape

    def _array(self, text: str, at: int, name: str, depth: int) -> tuple[list[_Element], int]:
        # A history begins as it did last time, so one comparison covers most of it.
        beginning, known = self._beginnings.get(name, ("", []))
        elements = known.copy() if text.startswith(beginning, at) else []
        previous = elements[-1] if elements else self._heads.setdefault(name, _Element({}, ""))
        starts = [at]
        at += len(beginning) if elements else 0
        while True:
            # What followed this element last time most likely follows it again.
            element = previous.successor
            if element is None or not text.startswith(element.raw, at):
                element = previous.successor = self._element(text, at, name, depth)
            elements.append(element)
            separator = _NEXT_ELEMENT.match(text, at + len(element.raw))
            if separator is None:
                raise _UnusualShape
            previous, at = element, separator.end()
            if separator.lastindex:
                break
            starts.append(at)
        if len(starts) > 2 * _UNSETTLED:
            self._beginnings[name] = text[starts[0] : starts[-_UNSETTLED]], elements[:-_UNSETTLED]
        return elements, at

    def _element(self, text: str, at: int, name: str, depth: int) -> _Element:
        members, end = _parse_value(text, at, depth)
        raw = text[at:end]
        element = self._elements[name].get(raw)
        if element is None:
            element = self._elements[name][raw] = _Element(members, raw)
            self._characters += len(raw)
        return element
