"""JSON decoding that parses each tool and message once, though every turn of a conversation resends it."""

import json
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder
from xxhash import xxh3_64_intdigest

T = TypeVar("T")
Unmark = Callable[[T], T | None]
"""Returns a result without its marker, or None unless the result has exactly one marker."""

NESTING_LIMIT = 200
_REMEMBERED_BYTES = 3 << 20
_LEAST_BYTES = 500
"""What the objects for even the shortest element take."""
_RESENT_WHOLE = frozenset({"tools", "functions", "system"})
_RESENT = _RESENT_WHOLE | {"messages", "input", "contents"}
_OPEN_ARRAY = ord("[")
_MARKER_KEY = b'"cache_control"'
_LATER_MARKER = re.compile(rb", ?%s: ?\{[^{}]*\}" % _MARKER_KEY)
_decode_members = Decoder(dict[str, Raw]).decode
_decode_items = Decoder(list[Raw]).decode
_decode_any = Decoder().decode


class Unparsed(Struct, gc=False):
    """An array of a body, still as bytes. `as_list` parses it whole, and `derive_each` only what is new in it."""

    raw: Raw
    decoder: "SharingDecoder"
    is_resent_whole: bool
    """Whether the array is usually sent again unchanged, like the tools, and not with more elements."""


def as_list(value: Any) -> list[Any]:
    if type(value) is Unparsed:
        value = _parse_json(value.raw, 1)
    return value if isinstance(value, list) else [] if value is None else [value]


def is_list(value: Any) -> bool:
    return isinstance(value, list | Unparsed)


def derive_each(elements: Any, derive: Callable[[Any], T], unmark: Unmark[T] | None = None) -> list[T]:
    """Like `map` over `as_list`, but equal elements of recent bodies share one result, which must not be changed.

    With `unmark`, a message is not parsed again when its marker has moved on.
    """
    if type(elements) is Unparsed:
        return elements.decoder.derive_each(elements, derive, unmark)
    return [*map(derive, as_list(elements))]


class SharingDecoder:
    """Remembers recent elements by their bytes. Raises `ValueError`, or `RecursionError` past `NESTING_LIMIT`."""

    def __init__(self) -> None:
        self._recent: defaultdict[object, dict[int, Any]] = defaultdict(dict)
        """For each function, its result for the element with each hash."""
        self._older = self._recent.copy()
        self._size = 0

    def decode(self, body: bytes | Raw) -> Any:
        """Return what `json.loads` would, but leave the arrays that requests resend `Unparsed`."""
        if self._size > _REMEMBERED_BYTES + 2 * len(body):
            self._older, self._recent, self._size = self._recent, defaultdict(dict), 0
        try:
            members = _decode_members(body)
        except DecodeError:
            return _parse_json(body, 0)
        decoded: dict[str, Any] = members
        for name, raw in members.items():
            is_resent = name in _RESENT and len(raw) > 32 and memoryview(raw)[0] == _OPEN_ARRAY
            decoded[name] = Unparsed(raw, self, name in _RESENT_WHOLE) if is_resent else _parse_json(raw, 1)
        return decoded

    def derive_each(self, array: Unparsed, derive: Callable[[Any], T], unmark: Unmark[T] | None) -> list[T]:
        recent = self._recent[derive]
        if array.is_resent_whole and (whole := recent.get(~xxh3_64_intdigest(array.raw))):
            return [*whole]
        items = _decode_items(array.raw)
        older, expected = self._older[derive], self._recent[unmark]
        results: list[Any] = [*map(recent.get, map(xxh3_64_intdigest, items))]
        index = -1
        for _ in range(results.count(None)):
            index = results.index(None, index + 1)
            key = xxh3_64_intdigest(item := items[index])
            if not (result := expected.pop(key, None) or older.get(key)):
                result = derive(_parse_json(item, 2))
                if unmark and (unmarked := unmark(result)) and (unmarked_key := _hash_without_marker(bytes(item))):
                    expected[unmarked_key] = unmarked
            results[index] = recent[key] = result
            self._size += max(len(item), _LEAST_BYTES)
        if array.is_resent_whole:
            recent[~xxh3_64_intdigest(array.raw)] = (*results,)
            self._size += 8 * len(results)
        return results


def _hash_without_marker(element: bytes) -> int | None:
    """Return the hash that an element will have once its marker has moved on, or None if that is not certain."""
    # If the key occurs twice, one of them may be a tool's argument.
    at = element.rfind(_MARKER_KEY)
    if at >= 2 and element.find(_MARKER_KEY, 0, at) < 0 and (marker := _LATER_MARKER.search(element, at - 2)):
        return xxh3_64_intdigest(element[: marker.start()] + element[marker.end() :])
    return None


def _parse_json(source: bytes | Raw, depth: int) -> Any:
    """Parse a value that lies `depth` levels deep.

    The depth is checked here, since Python's limit varies by version.
    """
    try:
        value = _decode_any(source)
    except DecodeError:
        # The standard library also takes NaN and lone surrogates.
        value = json.loads(bytes(source).decode())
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
