"""Input tokens, split by the price at which each is billed."""

from typing import NamedTuple

from prefix_snapshot._core.counts import Counts


class Prices(NamedTuple):
    """Dollars for one input token."""

    read: float
    write: float
    write_1h: float
    uncached: float


USUAL_RATIOS = Prices(read=0.1, write=1.25, write_1h=2, uncached=1)
"""Stands in for unknown prices, where bills are only compared."""


class Bill(Counts):
    """The input tokens of some requests, or the difference between two such bills."""

    read: int = 0
    write: int = 0
    long_write: int = 0
    """The part of `write` that was cached for the longer lifetime, at its higher price."""
    uncached: int = 0

    def add(self, other: Counts) -> None:
        # Spelled out, because an audit calls this several times for each request.
        assert isinstance(other, Bill)
        self.read += other.read
        self.write += other.write
        self.long_write += other.long_write
        self.uncached += other.uncached

    def dollars(self, prices: Prices) -> float:
        written = (self.write - self.long_write) * prices.write + self.long_write * prices.write_1h
        return self.read * prices.read + written + self.uncached * prices.uncached
