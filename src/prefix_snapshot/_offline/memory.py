"""What the stand-in remembers of earlier requests: their cache entries, their loops and their ids."""

import time
from collections import Counter, deque

from xxhash import xxh3_64_hexdigest

from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._offline.loops import Loops
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._replay.simulation import Simulation

_KEPT_BYTES = 8 << 20
_LEAST_BYTES = 4 << 10
"""What the objects for even the shortest request take."""


class Memory:
    """A test's stand-in forgets nothing, and has no clock.

    A long-lived one lets entries expire, and keeps only the latest requests, so that its memory stays flat.
    """

    def __init__(self, *, is_long_lived: bool) -> None:
        self.loops = Loops(is_long_lived=is_long_lived)
        self._is_long_lived = is_long_lived
        self._simulation = Simulation()
        self._repeats: Counter[str] = Counter()
        self._highest_forgotten_repeat = 0
        self._recent: deque[tuple[float, int]] = deque()
        """The time and the size of each request that is remembered."""
        self._recent_bytes = 0

    def simulate(self, exchange: Exchange) -> SimulatedRequest:
        """The exchange must hold exactly one prompt."""
        if self._is_long_lived:
            exchange.time = time.time()
            self._recent.append((exchange.time, max(len(exchange.body), _LEAST_BYTES)))
            self._recent_bytes += self._recent[-1][1]
            if self._recent_bytes > 2 * _KEPT_BYTES:
                self._forget_oldest()
        [outcome] = self._simulation.add_all([exchange])
        assert isinstance(outcome, list)
        return outcome[0]

    def make_id(self, body: bytes) -> str:
        """Made from the body, so that it does not depend on the order of concurrent calls."""
        digest = xxh3_64_hexdigest(body)
        self._repeats[digest] += 1
        return f"offline{digest}{self._highest_forgotten_repeat + self._repeats[digest]}"

    def _forget_oldest(self) -> None:
        # The request before this one stays, however large, since this one may continue it.
        while self._recent_bytes > _KEPT_BYTES and len(self._recent) > 2:
            self._recent_bytes -= self._recent.popleft()[1]
        before = self._recent[0][0]
        self._simulation.forget(before)
        self.loops.forget(before)
        self._highest_forgotten_repeat += max(self._repeats.values(), default=0)
        self._repeats.clear()
