"""How a request's bill would change if every marker had another TTL."""

from prefix_snapshot._audit.causes import UNEXPLAINED, Loss
from prefix_snapshot._audit.totals import Bill
from prefix_snapshot._cache.cache import Cache
from prefix_snapshot._cache.entries import Moment
from prefix_snapshot._cache.keys import Keys
from prefix_snapshot._cache.step import Step
from prefix_snapshot._providers.policy import LIFETIMES

SHORT, LONG = "5m", "1h"


def has_a_choice(step: Step) -> bool:
    return step.prompt.policy.long_ttl == LONG and bool(step.breakpoints)


class Lifetimes:
    """Give `follow` each request that `has_a_choice`, in order. Then ask about that request."""

    def __init__(self, horizon: float) -> None:
        self._short_cache = Cache(horizon)
        """It gets only the requests that a short TTL would change."""
        self._short_read: int | None = None
        self._rewritten: dict[tuple[int, str], float] = {}
        """The entries that the long TTL would have kept alive, and when each could be read again."""
        self._revived = 0

    def follow(self, step: Step) -> None:
        self._short_read, self._revived = None, 0
        now, miss = step.moment, step.miss
        if step.breakpoints[0].ttl == LONG:
            points = tuple([point._replace(ttl=SHORT) for point in step.breakpoints])
            self._short_read = self._short_cache.send(step.prompt, points, Keys(step.prompt), now).predicted.read
        # Both TTLs leave the same entries. So the long one reads what has expired, and needs no cache of its own.
        if miss:
            entry = Keys(step.prompt)[miss.position], now.partition
            if miss.cause == "expired" and miss.idle <= LIFETIMES[LONG]:
                self._rewritten[entry], self._revived = now.ready, miss.tokens
            elif miss.cause == "concurrent" and now.start < self._rewritten.get(entry, now.start):
                self._revived = miss.tokens

    def saved_by_long(self, step: Step, bill: Bill, scale: float, loss: Loss | None) -> int:
        """The written tokens that would be read. All other writes would be long."""
        if not (self._revived and loss):
            return 0
        return min(round((self._revived - step.predicted.read) * scale) if loss.finding else loss.tokens, bill.write)

    def change_by_short(self, step: Step, bill: Bill, scale: float, loss: Loss | None) -> Bill | None:
        if self._short_read is None:
            return None
        expires = self._short_read < step.predicted.read and not (loss and loss.cause == UNEXPLAINED)
        lost = max(bill.read - round(self._short_read * scale), 0) if expires else 0
        return Bill(-lost, lost, -bill.long_write)

    def forget(self, now: Moment, before: float) -> None:
        self._short_cache.forget(now, before)
        self._rewritten = {entry: ready for entry, ready in self._rewritten.items() if ready >= before}
