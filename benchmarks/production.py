"""Writes a made-up production log of three Claude agents, with usage and with cache losses that are known.

python benchmarks/production.py REQUESTS OUT.jsonl
"""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timezone
from itertools import accumulate, count, islice
from math import ceil
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

_START = datetime(2026, 3, 2, 8, tzinfo=timezone.utc).timestamp()
_DURATION = 2
_MOST_PER_HOUR = 4500
"""For more requests than this, several conversations must start at the same time."""
_DOLLARS_PER_TOKEN = 3e-6
_SUBJECTS = (
    "the order",
    "a refund",
    "the invoice",
    "each parcel",
    "the account",
    "a voucher",
    "the address",
    "a return",
)
_VERBS = (
    "check",
    "confirm",
    "look up",
    "explain",
    "update",
    "never guess",
    "summarise",
    "ask about",
    "record",
    "quote",
)
_ENDINGS = ("first", "in plain words", "before you answer", "if asked", "only once", "with care", "at the end", "again")


class Truth(NamedTuple):
    requests: Counter[str]
    tokens: Counter[str]
    """Both by cause."""
    dollars: dict[str, float]
    """The bill if every marker had each TTL."""


class _Request(NamedTuple):
    time: float
    blocks: list[str]
    """A tool's description, the system text, and the messages."""
    cause: str = ""
    due: int = 0
    """The tokens that it would read but for its cause."""


def write_log(
    path: Path, requests: int, *, seed: int = 0, healthy: bool = False, per_hour: int = 4500, ttl: str = "5m"
) -> Truth:
    """The truth about causes holds for the TTL 5m."""
    traffic = sorted(_Traffic(Random(seed), healthy).requests(requests, per_hour))[:requests]
    caches = {"5m": _Cache(300, 1.25), "1h": _Cache(3600, 2)}
    truth = Truth(Counter(), Counter(), {})
    with path.open("w", encoding="utf-8") as log:
        for number, request in enumerate(traffic, 1):
            read = {name: cache.read(request) for name, cache in caches.items()}[ttl]
            if read < request.due:
                truth.requests[request.cause] += 1
                truth.tokens[request.cause] += request.due - read
            written = _tokens(request.blocks) - read
            usage = {"input_tokens": 0, "cache_creation_input_tokens": written, "cache_read_input_tokens": read}
            line = {
                "time": datetime.fromtimestamp(_START + request.time, timezone.utc).isoformat(timespec="milliseconds"),
                "duration": _DURATION,
                "url": "https://api.anthropic.com/v1/messages",
                "request": _body(request.blocks, ttl),
                "response": {"id": f"msg_{number}", "usage": usage},
            }
            log.write(json.dumps(line) + "\n")
    truth.dollars.update({name: cache.dollars for name, cache in caches.items()})
    return truth


class _Traffic:
    def __init__(self, random: Random, healthy: bool) -> None:
        self._random, self._healthy = random, healthy
        self._agents = [(self._prose(500), self._prose(5000)) for _ in range(3)]
        self._serial = count(1)

    def requests(self, wanted: int, per_hour: int) -> Iterator[_Request]:
        length = wanted / per_hour * 3600
        at_once = ceil(per_hour / _MOST_PER_HOUR)
        start = 0.0
        while start < length * 1.2 + 900:
            for number in islice(self._serial, at_once):
                yield from self._conversation(number, start, float("inf") if self._healthy else length / 2)
            if self._planted(0.02):
                yield from self._fan_out(start + 1)
            # All requests but those of a fan-out start on whole multiples of a time that is longer than a response.
            start += 3 * max(round(self._random.expovariate(per_hour / at_once / 7 / 1200)), 1)

    def _conversation(self, number: int, time: float, deploy: float) -> Iterator[_Request]:
        agent = number % 3
        tool, system = self._agents[agent]
        messages, before = [f"Ticket {number}. {self._prose(250)}"], []
        counts_steps = agent == 1 and self._planted(0.08)
        for turn in range(self._random.randint(3, 11)):
            cause, pause = "", self._random.randint(15, 90)
            if counts_steps and turn > 1:
                cause, messages[0] = "messages-changed", messages[0].partition("\n")[0] + f"\nSteps so far: {turn}"
            elif turn and agent == 2 and self._planted(0.02):
                cause, tool = "tools-changed", f"{self._agents[agent][0]} Unlocked in step {turn} of ticket {number}."
            elif turn and agent and self._planted(0.06):
                cause, pause = "expired", self._random.randint(120, 1000)
            elif turn and agent and self._planted(0.002):
                cause = "unexplained"
            time += 3 * pause * bool(turn)
            rule = "Offer a voucher" if agent == 0 and time >= deploy else "Offer a refund"
            blocks = [tool, f"{system}\n{rule} when a parcel is late.", *messages]
            cause = "deploy" if before and before[1] != blocks[1] else cause
            yield _Request(time, blocks, cause, _tokens(before) if cause else 0)
            before = blocks
            messages += [f"On ticket {number}: {self._prose(180)}", self._prose(350)]

    def _fan_out(self, time: float) -> Iterator[_Request]:
        static = [self._prose(300), self._prose(6000)]
        for index in range(self._random.randint(4, 8)):
            yield _Request(time + index / 50, [*static, self._prose(250)], "concurrent", _tokens(static) * bool(index))

    def _planted(self, chance: float) -> bool:
        return not self._healthy and self._random.random() < chance

    def _prose(self, size: int) -> str:
        parts = (self._random.choices(words, k=size // 32) for words in (_VERBS, _SUBJECTS, _ENDINGS))
        return " ".join(f"{' '.join(words).capitalize()}." for words in zip(*parts, strict=True))


class _Cache:
    def __init__(self, lifetime: int, write_price: float) -> None:
        self.dollars = 0.0
        self._lifetime, self._write_price = lifetime, write_price
        self._entries: dict[int, tuple[float, float]] = {}
        """From when and until when each can be read."""

    def read(self, request: _Request) -> int:
        now, blocks, read = request.time, request.blocks, 0
        keys = [*accumulate(blocks, lambda key, text: hash((key, text)), initial=0)]
        for end in _marked(blocks):
            ready, expiry = self._entries.get(keys[end], (0, -1))
            if ready <= now <= expiry and request.cause != "unexplained":
                read = _tokens(blocks[:end])
            self._entries[keys[end]] = (ready if now <= expiry else now + _DURATION, now + self._lifetime)
        self.dollars += (read * 0.1 + (_tokens(blocks) - read) * self._write_price) * _DOLLARS_PER_TOKEN
        return read


def _tokens(blocks: list[str]) -> int:
    return 500 + sum(len(text) // 4 for text in blocks)


def _marked(blocks: list[str]) -> list[int]:
    """Where the system text and the last two user messages end."""
    return [2, *range(3, len(blocks) + 1, 2)[-2:]]


def _body(blocks: list[str], ttl: str) -> dict[str, Any]:
    parts: list[dict[str, Any]] = [{"type": "text", "text": text} for text in blocks]
    for end in _marked(blocks):
        parts[end - 1]["cache_control"] = {"type": "ephemeral", "ttl": ttl}
    return {
        "model": "claude-sonnet-4-6",
        "max_tokens": 1024,
        "tools": [{"name": "search", "description": blocks[0], "input_schema": {"type": "object"}}],
        "system": parts[1:2],
        "messages": [
            {"role": "assistant" if index % 2 else "user", "content": [part]} for index, part in enumerate(parts[2:])
        ],
    }


if __name__ == "__main__":
    write_log(Path(sys.argv[2]), int(sys.argv[1]))
