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
