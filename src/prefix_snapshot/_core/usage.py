"""Input tokens by how they are billed."""

from collections.abc import Iterable
from typing import NamedTuple


class Usage(NamedTuple):
    read: int = 0
    write: int = 0
    uncached: int = 0

    @property
    def total(self) -> int:
        return self.read + self.write + self.uncached

    @property
    def hit_rate(self) -> float | None:
        return self.read / self.total if self.total else None


def total_usage(usages: Iterable[Usage | None]) -> Usage:
    return Usage(*map(sum, zip(*filter(None, usages), strict=True)))


class LoggedUsage(NamedTuple):
    """A usage as a log has it, apart from any response."""

    tokens: Usage
    has_cache_counts: bool = True
    """If not, all tokens are given as uncached. No figure is not a figure of zero."""
    long_write: int | None = None
    """The tokens that were written for the longer lifetime, if the log splits the write."""
