"""What-ifs. A scenario rewrites requests, and replays them against a cache of its own.

To add a what-if, add a `Scenario` to `SCENARIOS`. The audit reports its change in the bill under its name.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import lru_cache
from typing import NamedTuple

from prefix_snapshot._providers.policy import LIFETIMES, Breakpoint, Policy
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.cache import Cache
from prefix_snapshot._replay.entries import RequestTiming
from prefix_snapshot._replay.keys import CacheKeys
from prefix_snapshot._replay.request import ScenarioReplay

Breakpoints = tuple[Breakpoint, ...]


class Scenario(NamedTuple):
    name: str
    applies_to: Callable[[Policy], bool]
    """Whether a model's cache has the means for it."""
    rewrite: Callable[[Prompt, Breakpoints], tuple[Prompt, Breakpoints]]
    min_horizon: float = 0
    """With a shorter horizon, in seconds, entries are forgotten before the scenario could read them."""
    ttl: str = ""
    """Set if all that the scenario does is to give every marker this lifetime. It then needs no prompt."""


def name_ttl_scenario(ttl: str) -> str:
    return f"ttl-{ttl}"


def _give_every_marker(ttl: str, *, where_longest_is: str) -> Scenario:
    return Scenario(
        name_ttl_scenario(ttl),
        lambda policy: policy.long_ttl == where_longest_is,
        lambda prompt, breakpoints: (prompt, _with_ttl(breakpoints, ttl)),
        LIFETIMES[ttl],
        ttl,
    )


@lru_cache(maxsize=1024)
def _with_ttl(breakpoints: Breakpoints, ttl: str) -> Breakpoints:
    return tuple(point._replace(ttl=ttl) for point in breakpoints)


SCENARIOS = [
    _give_every_marker("1h", where_longest_is="1h"),
    _give_every_marker("5m", where_longest_is="1h"),
    _give_every_marker("12h", where_longest_is="12h"),
]


def list_scenarios(horizon: float) -> list[Scenario]:
    return [scenario for scenario in SCENARIOS if scenario.min_horizon <= horizon]


class ScenarioCaches:
    """Until a scenario first changes a request, its cache equals the real one. So it is copied only then."""

    def __init__(self, scenarios: Sequence[Scenario], real_cache: Cache) -> None:
        self._scenarios, self._real_cache = scenarios, real_cache
        self._caches: dict[str, Cache] = {}
        self._by_policy: dict[Policy, list[Scenario]] = {}

    def replay(
        self, prompt: Prompt, breakpoints: Breakpoints, keys: CacheKeys, timing: RequestTiming
    ) -> tuple[ScenarioReplay, ...]:
        """Return a replay for each scenario that has changed this request or an earlier one."""
        if (scenarios := self._by_policy.get(policy := prompt.policy)) is None:
            scenarios = self._by_policy[policy] = [
                scenario for scenario in self._scenarios if scenario.applies_to(policy)
            ]
        replays = []
        for name, _, rewrite, _, _ in scenarios:
            new_prompt, new_breakpoints = rewrite(prompt, breakpoints)
            if (cache := self._caches.get(name)) is None:
                if new_prompt is prompt and new_breakpoints == breakpoints:
                    continue
                cache = self._caches[name] = deepcopy(self._real_cache)
            new_keys = keys if new_prompt is prompt else CacheKeys(new_prompt)
            replays.append(
                ScenarioReplay(name, new_breakpoints, cache.send(new_prompt, new_breakpoints, new_keys, timing))
            )
        return tuple(replays)

    def forget(self, now: RequestTiming, before: float) -> None:
        for cache in self._caches.values():
            cache.forget(now, before)
