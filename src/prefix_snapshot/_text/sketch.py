"""Finds the texts that resemble a text, among any number, without comparing it with each."""

from collections import Counter
from collections.abc import Hashable, Iterable
from heapq import nsmallest
from typing import Generic, TypeVar
from zlib import crc32

from prefix_snapshot._text import to_utf8

T = TypeVar("T")

_SAMPLES = 12
_END = 16_000
_FEW_WORDS = 24
_HOLDERS = 4


def make_sketch(text: str) -> list[int]:
    """A few numbers, most of which a small edit leaves as they are, wherever it is made."""
    data = to_utf8(text if len(text) <= 2 * _END else text[:_END] + text[-_END:])
    words = [*map(crc32, data.split())]
    ends = [crc32(data[:48]), crc32(data[-48:])]
    if len(words) < _FEW_WORDS:
        # Short texts cost little to compare, so they all resemble each other.
        return [*{*words, *ends, 0}]
    return [*nsmallest(_SAMPLES, set(map(hash, zip(words, words[1:], words[2:], strict=False)))), *ends]


class SimilarityIndex(Generic[T]):
    """A feature that many items have tells nothing, so few of its holders are kept. A rare one keeps all."""

    def __init__(self) -> None:
        self._holders: dict[Hashable, list[T]] = {}

    def add(self, features: Iterable[Hashable], item: T) -> None:
        for feature in features:
            holders = self._holders.setdefault(feature, [])
            holders.append(item)
            del holders[:-_HOLDERS]

    def find_nearest(self, features: Iterable[Hashable], count: int) -> list[T]:
        """Those with the most features in common first."""
        votes = Counter(item for feature in features for item in reversed(self._holders.get(feature, ())))
        return [item for item, _ in votes.most_common(count)]
