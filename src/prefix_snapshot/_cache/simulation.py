"""Sends requests through the cache model in order, starting from a cold cache."""

from prefix_snapshot._cache.breakpoints import breakpoints_of
from prefix_snapshot._cache.entries import Cache
from prefix_snapshot._cache.history import last_question, with_stored_history, without_thinking
from prefix_snapshot._cache.step import Step
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._providers import forget_histories, read_exchange
from prefix_snapshot._providers.prompt import Prompt

_CONCURRENT_REQUESTS = 64


class Simulation:
    def __init__(self) -> None:
        forget_histories()
        self.steps: list[Step] = []
        self._cache = Cache()
        self._by_reply_id: dict[str | None, Step] = {}
        self._by_thread: dict[str | None, Step] = {}
        self._unidentified: list[Step] = []

    def add(self, exchange: Exchange) -> list[Step]:
        """No step for a request that is not for an LLM, and several for a batch. Raises `UnreadableRequest`."""
        prompts, read_reply = read_exchange(exchange)
        first = len(self.steps)
        for prompt in prompts:
            parent = self._stored_parent(prompt)
            if parent or prompt.continues:
                prompt = with_stored_history(prompt, parent.prompt if parent else None)
            if prompt.limits.drops_old_thinking:
                prompt = without_thinking(prompt, last_question(prompt))
            breakpoints = breakpoints_of(prompt)
            predicted, reach = self._cache.send(prompt, breakpoints)
            origin = exchange.sent_at, exchange.caller, exchange.response, read_reply
            step = Step(len(self.steps) + 1, prompt, breakpoints, predicted, reach, *origin, parent)
            self.steps.append(step)
            self._unidentified.append(step)
            if prompt.thread:
                self._by_thread[prompt.thread] = step
        return self.steps[first:]

    def _stored_parent(self, prompt: Prompt) -> Step | None:
        if not prompt.continues:
            return self._by_thread.get(prompt.thread)
        # A response that was still on its way is read again next time.
        waiting = []
        for step in self._unidentified:
            if reply_id := step.reply.id:
                self._by_reply_id[reply_id] = step
            else:
                waiting.append(step)
        self._unidentified = waiting[-_CONCURRENT_REQUESTS:]
        return self._by_reply_id.get(prompt.continues)
