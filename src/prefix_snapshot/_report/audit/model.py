"""An audit's result, priced and in order, as every report takes it."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.counts import Counts
from prefix_snapshot._core.finding import Edit, Finding
from prefix_snapshot._core.usage import Usage

Model = tuple[str, str]
"""The provider and the name."""


class Traffic(Counts):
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


class CauseExample(NamedTuple):
    """One request that had a cause."""

    line: int
    time: float | None
    finding: Finding
    """With its source and its request's number."""


class Cause(NamedTuple):
    name: str
    requests: int
    tokens: int
    dollars: float | None
    meaning: str
    fix: str
    examples: list[CauseExample]


class Deploy(NamedTuple):
    time: float | None
    old: str
    new: str
    """Both are hashes."""
    requests: int
    tokens: int
    dollars: float | None


class PrefixUse(NamedTuple):
    hash: str
    model: str
    opening: str
    requests: int
    first: float | None
    last: float | None
    stored: bool | None = None
    """None if no store was given."""
    name: str | None = None
    nearest: str | None = None
    """For one that is not stored: the name of the most similar that is."""
    edits: tuple[Edit, ...] = ()


class ModelUse(NamedTuple):
    traffic: Traffic
    dollars: float | None


@dataclass(frozen=True, slots=True)
class Audit:
    """Dollars are None where no model has a price."""

    traffic: Traffic
    tokens: Bill
    dollars: float | None
    causes: list[Cause]
    what_ifs: dict[str, float | None]
    deploys: list[Deploy]
    prefixes: list[PrefixUse]
    guarded: float | None
    """The share of requests whose prefix is stored."""
    models: dict[Model, ModelUse]
    period: int
    timeline: dict[int, Traffic]
    """By the Unix time at which each `period` of seconds starts. Idle ones are left out."""
    skipped: Counter[str]
    unreadable: list[str]
    notes: list[str]

    @property
    def lost_dollars(self) -> float | None:
        return None if self.dollars is None else sum(cause.dollars or 0 for cause in self.causes)


def in_utc(time: float) -> datetime:
    return datetime(1970, 1, 1, tzinfo=timezone.utc) + timedelta(seconds=time)
