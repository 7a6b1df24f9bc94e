"""How a request's bill would change if every marker had another TTL."""

from prefix_snapshot._audit.causes import UNEXPLAINED, Loss
from prefix_snapshot._core.bill import Bill
from prefix_snapshot._providers.policy import LIFETIMES
from prefix_snapshot._replay.cache import Cache
from prefix_snapshot._replay.entries import RequestTiming
from prefix_snapshot._replay.keys import CacheKeys
from prefix_snapshot._replay.request import SimulatedRequest

SHORT, LONG = "5m", "1h"


def supports_long_ttl(request: SimulatedRequest) -> bool:
    return request.prompt.policy.long_ttl == LONG and bool(request.breakpoints)


class Lifetimes:
    """Give `follow` each request that `supports_long_ttl`, in order. Then ask about that request."""

    def __init__(self, horizon: float) -> None:
        self._short_cache = Cache(horizon)
        """It gets only the requests that a short TTL would change."""
        self._short_read: int | None = None
        self._rewritten: dict[tuple[int, str], float] = {}
        """The entries that the long TTL would have kept alive, and when each could be read again."""
        self._revived = 0

    def follow(self, request: SimulatedRequest) -> None:
        self._short_read, self._revived = None, 0
        now, miss = request.timing, request.miss
        if request.breakpoints[0].ttl == LONG:
            points = tuple([point._replace(ttl=SHORT) for point in request.breakpoints])
            self._short_read = self._short_cache.send(
                request.prompt, points, CacheKeys(request.prompt), now
            ).predicted.read
        # Both TTLs leave the same entries. So the long one reads what has expired, and needs no cache of its own.
        if miss:
            entry = CacheKeys(request.prompt)[miss.position], now.partition
            if miss.cause == "expired" and miss.idle <= LIFETIMES[LONG]:
                self._rewritten[entry], self._revived = now.ready, miss.tokens
            elif miss.cause == "concurrent" and now.start < self._rewritten.get(entry, now.start):
                self._revived = miss.tokens

    def saved_by_long(self, request: SimulatedRequest, bill: Bill, scale: float, loss: Loss | None) -> int:
        """The written tokens that would be read. All other writes would be long."""
        if not (self._revived and loss):
            return 0
        return min(round((self._revived - request.predicted.read) * scale) if loss.finding else loss.tokens, bill.write)

    def change_by_short(self, request: SimulatedRequest, bill: Bill, scale: float, loss: Loss | None) -> Bill | None:
        if self._short_read is None:
            return None
        expires = self._short_read < request.predicted.read and not (loss and loss.cause == UNEXPLAINED)
        lost = max(bill.read - round(self._short_read * scale), 0) if expires else 0
        return Bill(-lost, lost, -bill.long_write)

    def forget(self, now: RequestTiming, before: float) -> None:
        self._short_cache.forget(now, before)
        self._rewritten = {entry: ready for entry, ready in self._rewritten.items() if ready >= before}
