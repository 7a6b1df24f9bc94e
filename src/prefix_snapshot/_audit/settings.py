"""The options of an audit, as every worker gets them."""

from dataclasses import dataclass

from prefix_snapshot._analysis.config import Config
from prefix_snapshot._audit.snapshot_match import GuardedPrefixes
from prefix_snapshot._plan.search import AgentPlan


@dataclass(frozen=True, slots=True)
class AuditSettings:
    config: Config
    horizon: float
    """How many seconds back a request can have paid for a cache entry."""
    lifetime: float | None = None
    """Seconds, for requests that name no lifetime. None for the provider's default."""
    guarded: GuardedPrefixes | None = None
    shows_turns: bool = False
    saves_traffic: bool = False
    plans: tuple[AgentPlan, ...] | None = None
    """Each agent's, by its number. None if no plan was asked for."""
