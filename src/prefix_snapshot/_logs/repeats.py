"""Recognises a call that was logged before: by two loggers, by a retried export, or in files that overlap."""

import json
from collections import OrderedDict
from collections.abc import Hashable

import msgspec
from xxhash import xxh3_64_intdigest

from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._providers.json_values import as_object

_REMEMBERED_SPANS = 10_000
_CLOCK_SKEW = 60.0
"""The most seconds by which two loggers disagree on when a call started."""
_RESPONSE_WRAPPERS = ("message", "response", "interaction")


class RepeatFilter:
    """Mocks and gateways reuse response ids, so a repeat needs the same id and the same body.

    It also has to come within `window` seconds. With a window of 0, both need the same logged time.
    """

    def __init__(self, window: float, *, has_several_files: bool) -> None:
        self._window, self._has_several_files = window, has_several_files
        self._seen: OrderedDict[Hashable, tuple[float, int]] = OrderedDict()
        """The latest time and the first file of each call, oldest first."""
        self._recent_by_id: OrderedDict[str, tuple[float, int, Exchange]] = OrderedDict()

    def is_repeat(self, time: float, file_index: int, exchange: Exchange) -> bool:
        """Give it every exchange, in order of time."""
        if exchange.time is None and not self._window:
            return False
        if reply_id := exchange.reply_id or _find_reply_id(exchange):
            if self._find_first_file((reply_id, _digest_call(exchange)), time, file_index) is not None:
                return True
            return self._has_several_files and self._is_from_second_logger(reply_id, time, file_index, exchange)
        if exchange.time is None or not self._has_several_files:
            return False
        # Without an id, equal requests at one time within one file are parallel samples.
        return self._find_first_file((time, _digest_call(exchange)), time, file_index) not in (None, file_index)

    def _find_first_file(self, key: Hashable, time: float, file_index: int) -> int | None:
        """Remember a call, and return the file in which it was seen first. Return None for a new call."""
        seen = self._seen
        while seen and time - next(iter(seen.values()))[0] > self._window:
            seen.popitem(last=False)
        earlier = seen.pop(key, None)
        seen[key] = time, earlier[1] if earlier else file_index
        return earlier[1] if earlier else None

    def _is_from_second_logger(self, reply_id: str, time: float, file_index: int, exchange: Exchange) -> bool:
        """Two loggers spell one body differently, and one of them may keep only its messages."""
        recent = self._recent_by_id
        while recent and (len(recent) > _REMEMBERED_SPANS or time - next(iter(recent.values()))[0] > _CLOCK_SKEW):
            recent.popitem(last=False)
        _, first_file, first = recent.setdefault(reply_id, (time, file_index, exchange))
        if first_file == file_index or (first.model is not None and exchange.model is not None):
            return False
        is_partial = any(call.approximate or call.model is not None for call in (first, exchange))
        return is_partial or _same_json(first, exchange)


def _find_reply_id(exchange: Exchange) -> str | None:
    """Every wire format names its response in the first document of a stream."""
    for document in exchange.response():
        reply_id = document.get("id") or document.get("responseId")
        for wrapper in _RESPONSE_WRAPPERS:
            reply_id = reply_id or as_object(document.get(wrapper)).get("id")
        return reply_id if isinstance(reply_id, str) else None
    return None


def _digest_call(exchange: Exchange) -> int:
    if exchange.model is not None:
        return hash((exchange.model, exchange.usage and exchange.usage.tokens))
    body = exchange.body
    if not isinstance(body, dict):
        return xxh3_64_intdigest(body)
    try:
        return xxh3_64_intdigest(msgspec.json.encode(body))
    except (TypeError, ValueError, RecursionError):
        # A body with a lone surrogate has no UTF-8.
        return xxh3_64_intdigest(ascii(body).encode())


def _same_json(first: Exchange, second: Exchange) -> bool:
    try:
        one, other = (body if isinstance(body, dict) else json.loads(bytes(body)) for body in (first.body, second.body))
        return bool(one == other)
    except (ValueError, RecursionError):
        return False
