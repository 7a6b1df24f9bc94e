"""Sends requests through the cache model in order, starting from a cold cache."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import lru_cache
from math import inf
from urllib.parse import urlsplit

from prefix_snapshot._cache.cache import Cache, Outcome
from prefix_snapshot._cache.candidates import Candidates
from prefix_snapshot._cache.entries import Moment
from prefix_snapshot._cache.history import last_question, with_stored_history, without_thinking
from prefix_snapshot._cache.keys import Keys
from prefix_snapshot._cache.step import Held, Step
from prefix_snapshot._cache.turns import Turns
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._providers import Reader
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.reply import Reply

_NOT_SENT = Outcome(Usage(), 0)


class Simulation:
    """With a `horizon`, all that was last used more than so many seconds ago is forgotten."""

    def __init__(self, reader: Reader | None = None, horizon: float = inf, lifetime: float | None = None) -> None:
        self.requests = self.conversations = 0
        self._reader = reader or Reader()
        self._horizon = horizon
        self._cache = Cache(horizon, lifetime)
        self._candidates: defaultdict[str, Candidates] = defaultdict(Candidates)
        """By test: no conversation spans two."""
        self._by_name: dict[tuple[str, str], Step] = {}
        """By reply id, server-side thread, or the name that a test gave."""
        self._unindexed: deque[Step] = deque()
        self._awaited: deque[tuple[Step, Callable[[], Sequence[Json]], Callable[[Sequence[Json]], Reply]]]
        self._awaited = deque(maxlen=1)
        self._now = 0.0
        self._forgotten = -inf

    def add(
        self, exchange: Exchange, name: str | None = None, is_repeat: Callable[[Reply], bool] | None = None
    ) -> list[Step]:
        """No step for a request that is not for an LLM, and several for a batch. Raises `UnreadableRequest`.

        `name` puts the request into a conversation by hand. A request whose reply `is_repeat` is left out.
        """
        prompts, read_reply = self._reader.read(exchange)
        if not prompts:
            return []
        while self._awaited:
            # The stand-in answers a request once it has been through the cache.
            step, response, read_late = self._awaited.pop()
            step.reply = read_late(documents) if (documents := response()) else step.reply
        reply = read_reply(documents := exchange.response())
        if exchange.usage:
            reply.usage, reply.counts_reads = exchange.usage, True
        reply.id = exchange.reply_id or reply.id
        if is_repeat and is_repeat(reply):
            return []
        steps = [self._step(prompt, reply, exchange, name) for prompt in prompts]
        if not documents:
            self._awaited.append((steps[-1], exchange.response, read_reply))
        return steps

    def _step(self, prompt: Prompt, reply: Reply, exchange: Exchange, name: str | None) -> Step:
        now = self._moment(exchange, prompt)
        parent = self._stored_parent(prompt) if prompt.continues or prompt.thread else None
        if parent or prompt.continues:
            prompt = with_stored_history(prompt, parent.prompt if parent else None)
        if prompt.policy.drops_old_thinking and "thinking" in prompt.traits:
            prompt = without_thinking(prompt, last_question(prompt))
        points = prompt.policy.breakpoints(prompt)
        outcome = self._cache.send(prompt, points, Keys(prompt), now) if exchange.is_sent else _NOT_SENT
        self.requests += 1
        step = Step(
            self.requests,
            Held(prompt),
            len(prompt.blocks),
            points,
            points[-1].position if points else 0,
            now,
            outcome.predicted,
            outcome.reach,
            outcome.long_write,
            outcome.miss,
            reply,
            exchange.sent_at,
            exchange.caller,
        )
        turns = Turns(step) if name is None and exchange.is_sent else None
        if name is not None and exchange.is_sent:
            parent, self._by_name["test", name] = self._by_name.get(("test", name)), step
        elif turns and turns.final_turn and not (parent or prompt.continues):
            parent = self._candidates[exchange.test].parent_of(turns, now.start - self._horizon)
        step.parent = parent
        if parent:
            step.conversation, parent.carried_on = parent.conversation, True
            step.extends = prompt.starts_with(parent.prompt)
        else:
            step.conversation = self.conversations = self.conversations + 1
        if turns and turns.blocks:
            self._candidates[exchange.test].add(turns)
        if prompt.thread:
            self._by_name["thread", prompt.thread] = step
        self._unindexed.append(step)
        return step

    def _moment(self, exchange: Exchange, prompt: Prompt) -> Moment:
        now = self._now = self._now if exchange.time is None else exchange.time
        ready = -inf if exchange.duration is None or exchange.time is None else now + exchange.duration - 1e-6
        moment = Moment(now, ready, _partition(exchange.url, exchange.partition, prompt.cache_key))
        if now - self._forgotten > self._horizon * 1.25:
            self._forget(moment)
        return moment

    def _stored_parent(self, prompt: Prompt) -> Step | None:
        while self._unindexed:
            if reply_id := (step := self._unindexed.popleft()).reply.id:
                self._by_name["reply", reply_id] = step
        parent = self._by_name.get(("reply", prompt.continues) if prompt.continues else ("thread", prompt.thread or ""))
        return parent if parent and self._now - parent.moment.start <= self._horizon else None

    def _forget(self, now: Moment) -> None:
        before = self._forgotten = now.start - self._horizon
        self._cache.forget(now, before)
        for test, candidates in [*self._candidates.items()]:
            if not candidates.forget(before):
                del self._candidates[test]
        self._by_name = {name: step for name, step in self._by_name.items() if step.moment.start >= before}
        while self._unindexed and self._unindexed[0].moment.start < before:
            self._unindexed.popleft()


@lru_cache(maxsize=1024)
def _partition(url: str, label: str, cache_key: str) -> str:
    return "\0".join((urlsplit(url).netloc, label, cache_key))
