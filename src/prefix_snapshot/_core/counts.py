"""Records whose fields are all counts, so that the records of two parts of a log add up exactly."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeVar

from msgspec import Struct


class Counts(Struct, gc=False):
    """A base class. Every field of a subclass is an integer."""

    def add(self, other: "Counts") -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


KeyT = TypeVar("KeyT")
CountsT = TypeVar("CountsT", bound=Counts)


def add_by_key(totals: defaultdict[KeyT, CountsT], others: Mapping[KeyT, CountsT]) -> None:
    for key, other in others.items():
        totals[key].add(other)


def sum_counts(kind: type[CountsT], parts: Iterable[CountsT]) -> CountsT:
    total = kind()
    for part in parts:
        total.add(part)
    return total
