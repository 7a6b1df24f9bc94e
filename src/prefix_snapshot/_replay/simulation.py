"""Takes exchanges in order through three steps: parsing, linking into conversations, and the cache."""

from collections.abc import Sequence
from functools import lru_cache
from math import inf
from urllib.parse import urlsplit

from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._providers.parsing import ParsedExchange, RequestParser, UnreadableRequest
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.reply import Reply
from prefix_snapshot._replay.cache import Cache
from prefix_snapshot._replay.conversations import ConversationLinker
from prefix_snapshot._replay.entries import RequestTiming
from prefix_snapshot._replay.keys import CacheKeys
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._replay.scenarios import Scenario, ScenarioCaches

Outcome = list[SimulatedRequest] | UnreadableRequest
"""What became of an exchange: one request, several for a provider's batch API, none without a prompt, or an error."""


class Simulation:
    """The cache starts cold. Whatever was last used more than `horizon` seconds ago is forgotten.

    Requests with a logged time are also replayed in each of the `scenarios`. `lifetime` is that of the `Cache`.
    """

    def __init__(
        self,
        parser: RequestParser | None = None,
        horizon: float = inf,
        lifetime: float | None = None,
        scenarios: Sequence[Scenario] = (),
    ) -> None:
        self._parser = parser or RequestParser()
        self._linker = ConversationLinker(horizon)
        self._cache = Cache(horizon, lifetime)
        self._scenario_caches = ScenarioCaches(scenarios, self._cache)
        self._horizon = horizon
        self._unanswered: tuple[SimulatedRequest, Exchange, ParsedExchange] | None = None
        self._latest = RequestTiming()
        self._forgotten_before = -inf

    def add_all(self, exchanges: Sequence[Exchange], conversation_name: str | None = None) -> list[Outcome]:
        """Return an outcome for each exchange. Each step is done for all exchanges before the next step begins."""
        self._read_late_reply()
        self._forget_old_requests()
        calls = [self._parse(exchange) for exchange in exchanges]
        outcomes = [
            call if isinstance(call, UnreadableRequest) else self._link(exchange, *call, conversation_name)
            for exchange, call in zip(exchanges, calls, strict=True)
        ]
        for exchange, outcome in zip(exchanges, outcomes, strict=True):
            for request in outcome if isinstance(outcome, list) else ():
                self._send_to_caches(request, is_sent=exchange.is_sent)
        return outcomes

    def forget(self, before: float) -> None:
        """Free the requests that were sent, and the entries that were last used, before a time."""
        self._forgotten_before = before
        self._linker.forget(before)
        self._cache.forget(self._latest, before)
        self._scenario_caches.forget(self._latest, before)

    def _parse(self, exchange: Exchange) -> tuple[ParsedExchange, list[Prompt], Reply] | UnreadableRequest:
        try:
            parsed = self._parser.read(exchange)
            reply = parsed.read_reply(exchange.response())
            # What a test's snapshot holds must not depend on what its mock answers.
            return (
                parsed,
                parsed.read_prompts() if exchange.time is None else parsed.read_prompts_as_served(reply),
                reply,
            )
        except UnreadableRequest as problem:
            return problem.with_traceback(None)

    def _link(
        self,
        exchange: Exchange,
        parsed: ParsedExchange,
        prompts: list[Prompt],
        reply: Reply,
        conversation_name: str | None,
    ) -> list[SimulatedRequest]:
        if not prompts:
            return []
        requests = []
        for prompt in prompts:
            timing = self._advance_clock(exchange, prompt)
            requests.append(self._linker.link(prompt, reply, timing, exchange, conversation_name))
        self._unanswered = None if exchange.response() else (requests[-1], exchange, parsed)
        return requests

    def _read_late_reply(self) -> None:
        """The offline stand-in answers a request only after the request has been through the cache."""
        if self._unanswered:
            request, exchange, parsed = self._unanswered
            if documents := exchange.response():
                request.reply = parsed.read_reply(documents)

    def _advance_clock(self, exchange: Exchange, prompt: Prompt) -> RequestTiming:
        partition = _name_partition(exchange.url, exchange.partition, prompt.cache_key)
        if (time := exchange.time) is None:
            self._latest = RequestTiming(self._latest.start, -inf, partition)
        else:
            ready = -inf if exchange.duration is None else time + exchange.duration - 1e-6
            self._latest = RequestTiming(time, ready, partition, True)
        return self._latest

    def _forget_old_requests(self) -> None:
        """This only frees memory: every lookup checks the horizon by itself."""
        now = self._latest
        if now.start - self._forgotten_before > self._horizon * 1.5:
            self.forget(now.start - self._horizon)

    def _send_to_caches(self, request: SimulatedRequest, *, is_sent: bool) -> None:
        prompt = request.shared.prompt
        breakpoints = request.breakpoints = prompt.policy.breakpoints(prompt)
        request.cached_end = breakpoints[-1].position if breakpoints else 0
        if not is_sent:
            return
        keys = CacheKeys(prompt)
        if request.timing.is_logged:
            # The scenarios come first, because a scenario's cache starts as a copy of the real one.
            request.replays = self._scenario_caches.replay(prompt, breakpoints, keys, request.timing)
        result = self._cache.send(prompt, breakpoints, keys, request.timing)
        request.predicted, request.matched_blocks = result.predicted, result.matched_blocks
        request.long_write, request.miss = result.long_write, result.miss


@lru_cache(maxsize=1024)
def _name_partition(url: str, label: str, cache_key: str) -> str:
    return "\0".join((urlsplit(url).netloc, label, cache_key))
