"""The result of an audit, priced and sorted, from which every report format is rendered. Times are Unix seconds."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from prefix_snapshot._core.bill import Bill, Prices
from prefix_snapshot._core.counts import Counts
from prefix_snapshot._core.finding import Edit, Finding
from prefix_snapshot._core.usage import Usage

NEW_TEXT, FIRST_CALLS = "new text", "first calls of conversations"
"""The parts of a bill that even the best cache leaves."""

Model = tuple[str, str]
"""The provider and the model's name."""


class Tariff(NamedTuple):
    """A model with the prices that some of its requests had. Tokens are added up by tariff, and priced at the end."""

    model: Model
    prices: Prices | None


class Traffic(Counts):
    """Counts of requests and their input tokens.

    `tokens`, `read` and `lost` use the logged usage where there is one, and estimates elsewhere. The `predicted_`
    counts cover only requests with a prompt, and the `observed_` counts only those with a logged usage.
    """

    requests: int = 0
    tokens: int = 0
    read: int = 0
    lost: int = 0
    predicted_tokens: int = 0
    predicted_read: int = 0
    predicted_write: int = 0
    observed_requests: int = 0
    observed_tokens: int = 0
    observed_read: int = 0
    observed_write: int = 0
    unknown_tokens: int = 0
    """The tokens of calls with neither a prompt nor cache counts. They are billed in full, and are in no hit rate."""

    @property
    def predicted(self) -> Usage:
        rest = self.predicted_tokens - self.predicted_read - self.predicted_write
        return Usage(self.predicted_read, self.predicted_write, max(rest, 0))

    @property
    def observed(self) -> Usage:
        rest = self.observed_tokens - self.observed_read - self.observed_write
        return Usage(self.observed_read, self.observed_write, rest)

    @property
    def hit_rate(self) -> float | None:
        known = self.tokens - self.unknown_tokens
        return self.read / known if known else None

    @property
    def without_losses(self) -> float | None:
        """Return the hit rate that the traffic would have had if every lost token had been read from the cache."""
        known = self.tokens - self.unknown_tokens
        return (self.read + self.lost) / known if known else None


class CauseExample(NamedTuple):
    """One request that lost cached tokens for a given cause."""

    line: int
    time: float | None
    finding: Finding
    """The finding, with its `source` and `request` filled in."""


class Cause(NamedTuple):
    """One reason for cache misses, with the total loss that it explains."""

    name: str
    requests: int
    tokens: int
    dollars: float | None
    meaning: str
    fix: str
    examples: list[CauseExample]


class DearMiss(NamedTuple):
    """One of the requests that lost the most."""

    cause: str
    tokens: int
    dollars: float | None
    source: str
    line: int
    time: float | None


class BillPart(NamedTuple):
    """Tokens that were neither read nor lost, for one reason."""

    name: str
    tokens: int
    dollars: float | None


class Deploy(NamedTuple):
    """The moment when one static prefix replaced another in production, and what the change lost."""

    time: float | None
    old: str
    new: str
    """`old` and `new` are the hashes of the two prefixes."""
    requests: int
    tokens: int
    dollars: float | None


class PrefixUse(NamedTuple):
    """A static prefix that occurs in the log. `opening` is the start of its text, and `first` and `last` are times."""

    hash: str
    model: str
    opening: str
    requests: int
    first: float | None
    last: float | None
    stored: bool | None = None
    """Whether the snapshot store holds the prefix. None if no store was given."""
    name: str | None = None
    nearest: str | None = None
    """For a prefix that is not stored: the name of the most similar stored prefix, from which `edits` lead here."""
    edits: tuple[Edit, ...] = ()


class PlanStep(NamedTuple):
    change: str
    dollars: float | None
    """Its share of the plan's saving."""
    path: str | None
    summary: str
    call: str
    changes_what_is_read: bool


class Agent(NamedTuple):
    """The requests that share one template, and the steps that would lower their bill."""

    name: str
    model: str
    requests: int
    dollars: float | None
    hit_rate: float
    reproduced: float | None
    """The share of requests whose logged usage the replay as sent matches. None without usage."""
    avoidable: float | None
    share: float
    """The share of the bill that the plan saves. It is known without prices too."""
    avoidable_without_edits: float | None
    plan: list[PlanStep]


class ModelUse(NamedTuple):
    traffic: Traffic
    dollars: float | None


@dataclass(frozen=True, slots=True)
class Audit:
    """All that an audit found. Dollars are None where no model has a price."""

    traffic: Traffic
    tokens: Bill
    dollars: float | None
    causes: list[Cause]
    misses: list[DearMiss]
    rest: list[BillPart]
    """Where the rest of the bill went, the dearest part first."""
    what_ifs: dict[str, float | None]
    """The dollars that a change such as "ttl-1h" would add to the bill. Negative for a saving."""
    deploys: list[Deploy]
    prefixes: list[PrefixUse]
    guarded: float | None
    """The share of requests whose prefix is stored."""
    models: dict[Model, ModelUse]
    period: int
    timeline: dict[int, Traffic]
    """The traffic in each interval of `period` seconds, by the interval's start. Idle intervals are left out."""
    skipped: Counter[str]
    unreadable: list[str]
    notes: list[str]
    agents_by_number: dict[int, Agent] | None
    """The agent with the most to save comes first. None if no plan was asked for."""

    @property
    def agents(self) -> list[Agent]:
        return [*(self.agents_by_number or {}).values()]

    @property
    def planned(self) -> list[Agent]:
        return [agent for agent in self.agents if agent.plan]

    @property
    def avoidable(self) -> float | None:
        return self._add_up(agent.avoidable for agent in self.agents)

    @property
    def avoidable_without_edits(self) -> float | None:
        return self._add_up(agent.avoidable_without_edits for agent in self.agents)

    def _add_up(self, amounts: Iterable[float | None]) -> float | None:
        return round(sum(amount or 0 for amount in amounts), 8) if self.agents and self.dollars is not None else None

    @property
    def lost_dollars(self) -> float | None:
        return None if self.dollars is None else sum(cause.dollars or 0 for cause in self.causes)


def to_utc_datetime(time: float) -> datetime:
    return datetime(1970, 1, 1, tzinfo=timezone.utc) + timedelta(seconds=time)
