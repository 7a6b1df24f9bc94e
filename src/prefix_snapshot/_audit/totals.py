"""What an audit counts. All of it is whole tokens or the first few of something, so that windows add up exactly."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from msgspec import Struct

from prefix_snapshot._audit.merging import Place
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._report.cost import Prices

EXAMPLES = 3
Model = tuple[str, str]
"""The provider and the name."""


class Sums(Struct):
    """Each field of a subclass is a count."""

    def add(self, other: "Sums") -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


class Bill(Sums):
    """Input tokens by their price, or the difference between two such bills."""

    read: int = 0
    write: int = 0
    long_write: int = 0
    """Of the written ones."""
    uncached: int = 0

    def dollars(self, price: Prices) -> float:
        written = (self.write - self.long_write) * price.write + self.long_write * price.write_1h
        return self.read * price.read + written + self.uncached * price.uncached


class Traffic(Sums):
    """Tokens are those of the usage where it is logged, and else estimates."""

    requests: int = 0
    tokens: int = 0
    read: int = 0
    lost: int = 0
    predicted_read: int = 0
    predicted_write: int = 0
    observed_requests: int = 0
    observed_tokens: int = 0
    observed_read: int = 0
    observed_write: int = 0

    @property
    def predicted(self) -> Usage:
        rest = self.tokens - self.predicted_read - self.predicted_write
        return Usage(self.predicted_read, self.predicted_write, max(rest, 0))

    @property
    def observed(self) -> Usage:
        rest = self.observed_tokens - self.observed_read - self.observed_write
        return Usage(self.observed_read, self.observed_write, rest)

    @property
    def hit_rate(self) -> float | None:
        return self.read / self.tokens if self.tokens else None

    @property
    def without_losses(self) -> float | None:
        return (self.read + self.lost) / self.tokens if self.tokens else None


class Example(NamedTuple):
    place: Place
    line: int
    """Or the entry, in a file that is one document."""
    finding: Finding


@dataclass(slots=True)
class Losses:
    requests: int = 0
    excess: defaultdict[Model, Bill] = field(default_factory=lambda: defaultdict(Bill))
    """The lost tokens as they were billed, less the same tokens as reads."""
    examples: list[Example] = field(default_factory=list)
    """The earliest."""

    @property
    def tokens(self) -> int:
        return -sum(bill.read for bill in self.excess.values())

    def add(self, other: "Losses") -> None:
        self.requests += other.requests
        add_each(self.excess, other.excess)
        self.examples = sorted(self.examples + other.examples, key=lambda example: example.place)[:EXAMPLES]


@dataclass(slots=True)
class Totals:
    bills: defaultdict[Model, Bill] = field(default_factory=lambda: defaultdict(Bill))
    minutes: defaultdict[tuple[int | None, Model], Traffic] = field(default_factory=lambda: defaultdict(Traffic))
    """By Unix minute, which is None for requests without a time."""
    causes: defaultdict[str, Losses] = field(default_factory=lambda: defaultdict(Losses))
    what_ifs: defaultdict[tuple[str, Model], Bill] = field(default_factory=lambda: defaultdict(Bill))
    """By TTL: how the bill would change."""
    skipped: Counter[str] = field(default_factory=Counter)
    lacking: Counter[str] = field(default_factory=Counter)
    """How many requests came without each thing that a cause can need."""
    assumed: dict[str, str] = field(default_factory=dict)
    """For each model that is not listed, whose cache rules it got."""

    def add(self, other: "Totals") -> None:
        add_each(self.bills, other.bills)
        add_each(self.minutes, other.minutes)
        add_each(self.what_ifs, other.what_ifs)
        for cause, losses in other.causes.items():
            self.causes[cause].add(losses)
        self.skipped += other.skipped
        self.lacking += other.lacking
        self.assumed |= other.assumed


K = TypeVar("K")
S = TypeVar("S", bound=Sums)


def add_each(sums: defaultdict[K, S], others: dict[K, S]) -> None:
    for key, other in others.items():
        sums[key].add(other)


def total(kind: type[S], parts: Iterable[S]) -> S:
    sums = kind()
    for part in parts:
        sums.add(part)
    return sums
