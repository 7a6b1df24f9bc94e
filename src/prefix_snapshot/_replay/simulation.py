"""Sends requests through the cache model in order, starting from a cold cache."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import lru_cache
from math import inf
from urllib.parse import urlsplit

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._providers import RequestParser
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.reply import Reply
from prefix_snapshot._replay.cache import Cache, CacheResult
from prefix_snapshot._replay.candidates import Candidates
from prefix_snapshot._replay.entries import RequestTiming
from prefix_snapshot._replay.history import last_question, with_stored_history, without_thinking
from prefix_snapshot._replay.keys import CacheKeys
from prefix_snapshot._replay.request import SharedPrompt, SimulatedRequest
from prefix_snapshot._replay.turns import Turns

_NOT_SENT = CacheResult(Usage(), 0)


class Simulation:
    """With a `horizon`, all that was last used more than so many seconds ago is forgotten."""

    def __init__(
        self, reader: RequestParser | None = None, horizon: float = inf, lifetime: float | None = None
    ) -> None:
        self.requests = self.conversations = 0
        self._reader = reader or RequestParser()
        self._horizon = horizon
        self._cache = Cache(horizon, lifetime)
        self._candidates: defaultdict[str, Candidates] = defaultdict(Candidates)
        """By test: no conversation spans two."""
        self._by_name: dict[tuple[str, str], SimulatedRequest] = {}
        """By reply id, server-side thread, or the name that a test gave."""
        self._unindexed: deque[SimulatedRequest] = deque()
        self._awaited: deque[tuple[SimulatedRequest, Callable[[], Sequence[Json]], Callable[[Sequence[Json]], Reply]]]
        self._awaited = deque(maxlen=1)
        self._now = 0.0
        self._forgotten = -inf

    def add(
        self, exchange: Exchange, name: str | None = None, is_repeat: Callable[[Reply], bool] | None = None
    ) -> list[SimulatedRequest]:
        """No step for a request that is not for an LLM, and several for a batch. Raises `UnreadableRequest`.

        `name` puts the request into a conversation by hand. A request whose reply `is_repeat` is left out.
        """
        parsed = self._reader.read(exchange)
        prompts, read_reply = parsed.read_prompts(), parsed.read_reply
        if not prompts:
            return []
        while self._awaited:
            # The stand-in answers a request once it has been through the cache.
            request, response, read_late = self._awaited.pop()
            request.reply = read_late(documents) if (documents := response()) else request.reply
        reply = read_reply(documents := exchange.response())
        if is_repeat and is_repeat(reply):
            return []
        requests = [self._step(prompt, reply, exchange, name) for prompt in prompts]
        if not documents:
            self._awaited.append((requests[-1], exchange.response, read_reply))
        return requests

    def _step(self, prompt: Prompt, reply: Reply, exchange: Exchange, name: str | None) -> SimulatedRequest:
        now = self._moment(exchange, prompt)
        parent = self._stored_parent(prompt) if prompt.previous_response_id or prompt.thread_id else None
        if parent or prompt.previous_response_id:
            prompt = with_stored_history(prompt, parent.prompt if parent else None)
        if prompt.policy.drops_old_thinking and "thinking" in prompt.traits:
            prompt = without_thinking(prompt, last_question(prompt))
        points = prompt.policy.breakpoints(prompt)
        outcome = self._cache.send(prompt, points, CacheKeys(prompt), now) if exchange.is_sent else _NOT_SENT
        self.requests += 1
        request = SimulatedRequest(
            self.requests,
            SharedPrompt(prompt),
            len(prompt.blocks),
            points,
            points[-1].position if points else 0,
            now,
            outcome.predicted,
            outcome.matched_blocks,
            outcome.long_write,
            outcome.miss,
            reply,
            exchange.sent_at,
            exchange.caller,
        )
        turns = Turns(request) if name is None and exchange.is_sent else None
        if name is not None and exchange.is_sent:
            parent, self._by_name["test", name] = self._by_name.get(("test", name)), request
        elif turns and turns.final_turn and not (parent or prompt.previous_response_id):
            parent = self._candidates[exchange.test].parent_of(turns, now.start - self._horizon)
        request.parent = parent
        if parent:
            request.conversation, parent.has_child = parent.conversation, True
            request.extends_parent = prompt.starts_with(parent.prompt)
        else:
            request.conversation = self.conversations = self.conversations + 1
        if turns and turns.blocks:
            self._candidates[exchange.test].add(turns)
        if prompt.thread_id:
            self._by_name["thread", prompt.thread_id] = request
        self._unindexed.append(request)
        return request

    def _moment(self, exchange: Exchange, prompt: Prompt) -> RequestTiming:
        now = self._now = self._now if exchange.time is None else exchange.time
        ready = -inf if exchange.duration is None or exchange.time is None else now + exchange.duration - 1e-6
        moment = RequestTiming(now, ready, _partition(exchange.url, exchange.partition, prompt.cache_key))
        if now - self._forgotten > self._horizon * 1.25:
            self._forget(moment)
        return moment

    def _stored_parent(self, prompt: Prompt) -> SimulatedRequest | None:
        while self._unindexed:
            if reply_id := (request := self._unindexed.popleft()).reply.id:
                self._by_name["reply", reply_id] = request
        parent = self._by_name.get(
            ("reply", prompt.previous_response_id)
            if prompt.previous_response_id
            else ("thread", prompt.thread_id or "")
        )
        return parent if parent and self._now - parent.timing.start <= self._horizon else None

    def _forget(self, now: RequestTiming) -> None:
        before = self._forgotten = now.start - self._horizon
        self._cache.forget(now, before)
        for test, candidates in [*self._candidates.items()]:
            if not candidates.forget(before):
                del self._candidates[test]
        self._by_name = {name: request for name, request in self._by_name.items() if request.timing.start >= before}
        while self._unindexed and self._unindexed[0].timing.start < before:
            self._unindexed.popleft()


@lru_cache(maxsize=1024)
def _partition(url: str, label: str, cache_key: str) -> str:
    return "\0".join((urlsplit(url).netloc, label, cache_key))
