"""The losses of one cause, in whole tokens and with the earliest examples, so that parts of a log add up exactly."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.counts import add_by_key
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._logs.ordering import LogPosition
from prefix_snapshot._report.audit.model import Tariff

MAX_EXAMPLES = 3


class Example(NamedTuple):
    position: LogPosition
    line: int
    """The number of the request's line, or of its entry if the file is one document."""
    finding: Finding


@dataclass(slots=True)
class Losses:
    requests: int = 0
    extra_bills: defaultdict[Tariff, Bill] = field(default_factory=lambda: defaultdict(Bill))
    """The lost tokens as they were billed, minus the same tokens as reads."""
    examples: list[Example] = field(default_factory=list)
    evidence: Counter[str] = field(default_factory=Counter)
    """The lost tokens by their `Evidence`."""

    @property
    def tokens(self) -> int:
        return -sum(bill.read for bill in self.extra_bills.values())

    def merge(self, other: "Losses") -> None:
        self.requests += other.requests
        self.evidence += other.evidence
        add_by_key(self.extra_bills, other.extra_bills)
        self.examples = sorted(self.examples + other.examples, key=lambda example: example.position)[:MAX_EXAMPLES]


class RankedMiss(NamedTuple):
    """Misses sort with the dearest first. Those without a price come last, by their tokens."""

    rank: tuple[float, int]
    position: LogPosition
    line: int
    cause: str
    dollars: float | None
