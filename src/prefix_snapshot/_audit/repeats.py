"""Knows a call that was logged before: by two loggers, by a retried export, or in files that overlap."""

import re
from collections.abc import Hashable
from math import inf

from xxhash import xxh3_128_intdigest

from prefix_snapshot._audit.merging import LogPosition
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._providers.json_values import compact_json
from prefix_snapshot._providers.reply import Reply
from prefix_snapshot._text import to_utf8

_NOT_UNIQUE = re.compile(r"chatcmpl-\d{1,3}")
"""Some local servers draw their ids from a thousand numbers."""


class Repeats:
    """Say which request to `expect`. The engine then asks whether it `is_repeat`, once it has read the response."""

    def __init__(self, horizon: float) -> None:
        self.found = False
        self._horizon = horizon
        self._replies: dict[Hashable, float] = {}
        self._time = -inf
        self._first_rank: dict[int, int] = {}
        """For each body that was sent at that time, the first file that has it."""

    def expect(self, place: LogPosition, exchange: Exchange) -> None:
        self.found = False
        self._place, self._exchange = place, exchange

    def is_repeat(self, reply: Reply) -> bool:
        if reply.id:
            key, time = (reply.id, reply.usage) if _NOT_UNIQUE.fullmatch(reply.id) else reply.id, self._place.time
            self.found, self._replies[key] = time - self._replies.get(key, -inf) <= self._horizon, time
        elif self._exchange.time is not None:
            self.found = self._is_in_another_file()
        return self.found

    def forget(self, before: float) -> None:
        self._replies = {key: time for key, time in self._replies.items() if time >= before}

    def _is_in_another_file(self) -> bool:
        """Within one file, equal requests at one time are parallel samples."""
        place, body = self._place, self._exchange.body
        if place.time != self._time:
            self._time, self._first_rank = place.time, {}
        digest = xxh3_128_intdigest(to_utf8(compact_json(body)) if isinstance(body, dict) else body)
        return self._first_rank.setdefault(digest, place.rank) != place.rank
