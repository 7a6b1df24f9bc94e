"""Draws a bounded sample of whole conversations for each agent, from the start of its traffic."""

from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._logs.chunks import FileChunk, OnProgress
from prefix_snapshot._logs.stream import LogStream
from prefix_snapshot._plan.agents import AgentFinder, AgentTemplate
from prefix_snapshot._providers.parsing import RequestParser, UnreadableRequest
from prefix_snapshot._replay.accounting import Account, settle_account
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._replay.simulation import Simulation

_MAX_AGENTS = 40
_MAX_REQUESTS, _MAX_BYTES, _MIN_CONVERSATIONS = 120, 6 << 20, 3
"""For one agent."""
_FOLLOWED_SECONDS, _FOLLOWED_REQUESTS = 7200, 1000
"""After an agent first appears, the log is followed for at least this long. Then only new agents are sought."""
_MOST_FOLLOWED, _MOST_READ = 12_000, 200_000
_MOST_WITHOUT_PROMPT = 1000
_WARMING_GAP = 120


class SampledRequest(NamedTuple):
    exchange: Exchange
    request: SimulatedRequest
    account: Account
    is_billed: bool = True
    """False for a request of another conversation, which is replayed only because it kept the shared prefix warm."""


@dataclass
class AgentSample:
    template: AgentTemplate
    _conversations: dict[int, list[SampledRequest]] = field(default_factory=dict)
    _parents: dict[SimulatedRequest, SimulatedRequest | None] = field(default_factory=dict)
    _is_full: bool = False
    _requests: int = 0
    _bytes: int = 0
    _left_out: SampledRequest | None = None
    _last_kept: float = -inf

    def finish(self) -> list[SampledRequest]:
        """Return the requests in order, with the parents that the linker has cut off since, to free their memory."""
        for request, parent in self._parents.items():
            request.parent = parent
        kept = (sampled for conversation in self._conversations.values() for sampled in conversation)
        return sorted(kept, key=lambda sampled: sampled.request.number)

    def offer(self, exchange: Exchange, request: SimulatedRequest) -> None:
        """To make room, the conversation that began last is dropped. So those that stay are whole."""
        sampled = SampledRequest(exchange, request, settle_account(request))
        if self._is_over_limits() or (self._is_full and request.conversation not in self._conversations):
            self._left_out = sampled
            return
        added = [sampled]
        if self._left_out and request.timing.start - self._last_kept > _WARMING_GAP:
            added.insert(0, self._left_out._replace(is_billed=False))
        self._left_out, self._last_kept = None, request.timing.start
        self._conversations.setdefault(request.conversation, []).extend(added)
        self._parents[request] = request.parent
        self._count(added, 1)
        while self._is_over_limits() and len(self._conversations) > _MIN_CONVERSATIONS:
            self._is_full = True
            self._count(dropped := self._conversations.popitem()[1], -1)
            for each in dropped:
                self._parents.pop(each.request, None)

    def _is_over_limits(self) -> bool:
        return self._requests > _MAX_REQUESTS or self._bytes > _MAX_BYTES

    def _count(self, requests: list[SampledRequest], sign: int) -> None:
        self._requests += sign * len(requests)
        self._bytes += sign * sum(4 * sampled.request.predicted.total for sampled in requests)


def draw_samples(
    chunks: list[FileChunk], on_progress: OnProgress, horizon: float, lifetime: float | None
) -> list[AgentSample]:
    sampler = _AgentSampler(horizon, lifetime)
    read = without_prompt = 0
    for batch in LogStream(chunks, on_progress, horizon).read_batches():
        exchanges = [
            entry.exchange for _, entry in batch if entry.exchange.model is None and not entry.exchange.is_refused
        ]
        read, without_prompt = read + len(batch), without_prompt + len(batch) - len(exchanges)
        if exchanges and (sampler.is_following or sampler.may_be_new_agent(exchanges[0])):
            sampler.follow(exchanges)
        has_no_prompts = without_prompt > _MOST_WITHOUT_PROMPT and not sampler.followed
        if read > _MOST_READ or sampler.followed > _MOST_FOLLOWED or has_no_prompts:
            break
    return sampler.samples


class _AgentSampler:
    def __init__(self, horizon: float, lifetime: float | None) -> None:
        self.samples: list[AgentSample] = []
        self.followed = 0
        self.is_following = True
        self._finder, self._parser = AgentFinder(), RequestParser()
        self._simulation = Simulation(self._parser, horizon, lifetime)
        self._newest_agent = 0, 0.0
        """How many requests had been followed when it appeared, and when that was."""

    def follow(self, exchanges: list[Exchange]) -> None:
        self.followed += len(exchanges)
        for exchange, outcome in zip(exchanges, self._simulation.add_all(exchanges), strict=True):
            if isinstance(outcome, list) and len(outcome) == 1:
                self._offer(exchange, outcome[0])

    def may_be_new_agent(self, exchange: Exchange) -> bool:
        try:
            prompts = self._parser.read(exchange).read_prompts()
        except UnreadableRequest:
            return False
        return len(self.samples) < _MAX_AGENTS and any(self._finder.find(prompt) is None for prompt in prompts[:1])

    def _offer(self, exchange: Exchange, request: SimulatedRequest) -> None:
        if (number := self._finder.find(request.prompt)) is None and len(self.samples) < _MAX_AGENTS:
            number, self._newest_agent = self._finder.add(request.prompt), (self.followed, request.timing.start)
            self.samples.append(AgentSample(self._finder.templates[number]))
        if number is not None:
            self.samples[number].offer(exchange, request)
        followed, since = self._newest_agent
        is_early = request.timing.is_logged and request.timing.start - since < _FOLLOWED_SECONDS
        self.is_following = is_early or self.followed - followed < _FOLLOWED_REQUESTS
