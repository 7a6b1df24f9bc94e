"""What an audit counts. All of it is whole tokens or the first few of something, so that windows add up exactly."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from prefix_snapshot._audit.merging import LogPosition
from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.counts import add_by_key
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._report.audit.model import Model, Traffic

EXAMPLES = 3


class Example(NamedTuple):
    place: LogPosition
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
        add_by_key(self.excess, other.excess)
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
        add_by_key(self.bills, other.bills)
        add_by_key(self.minutes, other.minutes)
        add_by_key(self.what_ifs, other.what_ifs)
        for cause, losses in other.causes.items():
            self.causes[cause].add(losses)
        self.skipped += other.skipped
        self.lacking += other.lacking
        self.assumed |= other.assumed
