"""Takes exchanges in order through three steps: parsing, linking into conversations, and the cache."""

from collections.abc import Sequence
from functools import lru_cache
from math import inf
from urllib.parse import urlsplit

from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._providers import ParsedExchange, RequestParser
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.cache import Cache
from prefix_snapshot._replay.conversations import ConversationLinker
from prefix_snapshot._replay.entries import RequestTiming
from prefix_snapshot._replay.keys import CacheKeys
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._replay.scenarios import Scenario, ScenarioCaches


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
        self._now = 0.0
        self._forgotten_before = -inf

    def add(self, exchange: Exchange, conversation_name: str | None = None) -> list[SimulatedRequest]:
        """Return one request, several for a batch, or none if there is no prompt. Raises `UnreadableRequest`."""
        parsed = self._parser.read(exchange)
        if not (prompts := parsed.read_prompts()):
            return []
        if self._unanswered:
            self._read_late_reply(*self._unanswered)
        reply = parsed.read_reply(documents := exchange.response())
        requests = []
        for prompt in prompts:
            timing = self._advance_clock(exchange, prompt)
            requests.append(request := self._linker.link(prompt, reply, timing, exchange, conversation_name))
            self._send_to_caches(request, is_sent=exchange.is_sent)
        self._unanswered = None if documents else (requests[-1], exchange, parsed)
        return requests

    def _read_late_reply(self, request: SimulatedRequest, exchange: Exchange, parsed: ParsedExchange) -> None:
        """The offline stand-in answers a request only after the request has been through the cache."""
        if documents := exchange.response():
            request.reply = parsed.read_reply(documents)

    def _advance_clock(self, exchange: Exchange, prompt: Prompt) -> RequestTiming:
        is_logged = exchange.time is not None
        now = self._now = self._now if exchange.time is None else exchange.time
        ready = now + exchange.duration - 1e-6 if is_logged and exchange.duration is not None else -inf
        timing = RequestTiming(
            now, ready, _name_partition(exchange.url, exchange.partition, prompt.cache_key), is_logged
        )
        if now - self._forgotten_before > self._horizon * 1.25:
            before = self._forgotten_before = now - self._horizon
            self._linker.forget(before)
            self._cache.forget(timing, before)
            self._scenario_caches.forget(timing, before)
        return timing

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
