"""JSON decoding that parses each tool and message once, though every turn of a conversation resends it."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from xxhash import xxh3_128_intdigest

T = TypeVar("T")

NESTING_LIMIT = 200
_REMEMBERED_BYTES = 2 << 20
_HISTORIES = frozenset({"messages", "input", "contents"})
_OPEN_ARRAY = ord("[")
_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_value = msgspec.json.Decoder().decode


class _Element(dict[str, Any]):
    """An array element that several bodies share, so it must not be changed."""

    __slots__ = ("derived", "deriver")
    derived: Any
    deriver: object


def derive_each(elements: list[Any], derive: Callable[[Any], T]) -> list[T]:
    """Like `map`, but a shared element remembers its result."""
    return [
        element.derived if type(element) is _Element and element.deriver is derive else _derived(element, derive)
        for element in elements
    ]


def _derived(element: Any, derive: Callable[[Any], T]) -> T:
    result = derive(element)
    if type(element) is _Element:
        element.derived, element.deriver = result, derive
    return result


class SharingDecoder:
    """Gives what `json.loads` gives. Equal parts of recent bodies come back as one and the same object."""

    def __init__(self) -> None:
        self._recent: dict[int, Any] = {}
        self._older: dict[int, Any] = {}
        self._size = 0

    def decode(self, body: bytes | msgspec.Raw) -> Any:
        """Raises `ValueError`, or `RecursionError` past `NESTING_LIMIT`."""
        if self._size > _REMEMBERED_BYTES + 2 * len(body):
            self._older, self._recent, self._size = self._recent, {}, 0
        try:
            return {name: self._field(name, raw) for name, raw in _members(body).items()}
        except msgspec.DecodeError:
            # The standard library also takes NaN and lone surrogates.
            return _within_limit(json.loads(bytes(body).decode()), body, 0)

    def _field(self, name: str, raw: Any) -> Any:
        if name in _HISTORIES and memoryview(raw)[0] == _OPEN_ARRAY:
            known = self._recent.get
            return [known(xxh3_128_intdigest(item)) or self._part(item, 2) for item in _items(raw)]
        if len(raw) < NESTING_LIMIT:
            return _value(raw)
        return self._recent.get(xxh3_128_intdigest(raw)) or self._part(raw, 1)

    def _part(self, raw: Any, depth: int) -> Any:
        key = xxh3_128_intdigest(raw)
        if (value := self._older.get(key)) is None:
            value = _within_limit(_value(raw), raw, depth)
            if type(value) is dict:
                value = _element(value)
            elif type(value) is list:
                value = [_element(item) if type(item) is dict else item for item in value]
        self._recent[key] = value
        self._size += len(raw)
        return value


def _element(members: dict[str, Any]) -> _Element:
    element = _Element(members)
    element.deriver = None
    return element


def _within_limit(value: Any, source: Any, depth: int) -> Any:
    """`depth` counts the objects and arrays around the value. Python's own limit differs between versions."""
    if (
        depth + len(source) // 2 > NESTING_LIMIT
        and depth + (text := bytes(source)).count(b"{") + text.count(b"[") > NESTING_LIMIT
    ):
        level = [value]
        while level := [item for item in level if isinstance(item, dict | list)]:
            depth += 1
            if depth > NESTING_LIMIT:
                raise RecursionError
            level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
    return value
