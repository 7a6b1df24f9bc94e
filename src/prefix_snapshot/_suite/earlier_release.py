"""A test as the release that wrote format 1 saw it, so that an upgrade shows neither as drift nor as an error."""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakKeyDictionary

from prefix_snapshot._analysis.engine import Criteria, Engine
from prefix_snapshot._cache.step import Step
from prefix_snapshot._prefix.observation import Observation
from prefix_snapshot._providers import UnreadableRequest
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.request_log import RequestLog


class EarlierView(NamedTuple):
    observation: Observation
    """By the recipe of format 1."""
    unseen: set[int]
    """The log's entries that it did not capture, or did not take for requests."""


class EarlierRelease:
    def __init__(self, project: Project) -> None:
        self._criteria = Criteria(project.settings.config, project.sources.hold, store_format=1)
        self._fixture_steps: WeakKeyDictionary[RequestLog, list[Step]] = WeakKeyDictionary()

    def view(self, log: RequestLog, fixtures: Iterable[RequestLog], whole: bool) -> EarlierView:
        steps, unseen = self._read(log)
        replies = []
        for fixture in fixtures:
            if fixture not in self._fixture_steps:
                self._fixture_steps[fixture] = self._read(fixture)[0]
            replies += self._fixture_steps[fixture]
        return EarlierView(Observation(steps, self._criteria.recipe, whole, replies), unseen)

    def _read(self, log: RequestLog) -> tuple[list[Step], set[int]]:
        engine = Engine(log.owner, self._criteria)
        steps: list[Step] = []
        unseen = set()
        for index, (exchange, name, _) in enumerate(log.entries):
            with suppress(UnreadableRequest):
                read = engine.simulate(exchange, name) if exchange.since_format == 1 else []
                steps += read
                if not read:
                    unseen.add(index)
        return steps, unseen


def engine_without(log: RequestLog, unseen: set[int]) -> Engine:
    """Today's rules, on the requests that the earlier release checked too."""
    engine = Engine(log.owner, log.project.criteria)
    for index, entry in enumerate(log.entries):
        if index not in unseen:
            engine.add(*entry)
    return engine
