"""Calls of which a log has only the usage. Each is linked to the earlier calls whose cache it may have read."""

from collections import OrderedDict

from msgspec import Struct

from prefix_snapshot._core.call_terms import PriceQuery
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._providers.call_terms import complete_reply
from prefix_snapshot._providers.models import UNKNOWN_AUTOMATIC, UNKNOWN_WITH_MARKERS, policy_for
from prefix_snapshot._providers.policy import LIFETIMES, Policy
from prefix_snapshot._providers.reply import Reply
from prefix_snapshot._providers.routes import parse_route

_REMEMBERED_CONVERSATIONS = 20_000
_THREADS_PER_CONVERSATION = 4
# Where a log names only the caller, a long prompt of nearly the same size is the only sign of one conversation.
_MIN_TOKENS_TO_GUESS = 16_000


class UsageCall(Struct, gc=False):
    model: str
    policy: Policy
    host: tuple[str, str]
    """The URL and the partition."""
    time: float | None
    usage: Usage
    reply: Reply
    lifetime: float
    """Seconds for which what the call cached lives."""

    @property
    def cached(self) -> int:
        """Return the tokens that the cache held for the conversation after this call."""
        read, write, _ = self.usage
        if not self.reply.reports_cache_reads:
            return 0
        if write or self.policy.needs_markers:
            return read + write
        total = self.usage.total
        return total - total % self.policy.step if total >= self.policy.minimum else 0

    def query_price(self) -> PriceQuery:
        return PriceQuery(self.policy.provider, self.model, self.reply.terms, self.usage.total, self.time)


class UsageLinker:
    """A session has side calls between its turns, so a conversation keeps the latest call of each of a few threads.

    Unlike a prompt, a call's counts take little room. So they are remembered past the horizon.
    """

    def __init__(self, lifetime: float | None) -> None:
        self._lifetime = lifetime
        self._threads: OrderedDict[str, list[UsageCall]] = OrderedDict()

    def link(self, exchange: Exchange) -> tuple[UsageCall, list[UsageCall]]:
        """Return the call, and the calls that it may carry on, the latest first. Tell `settle` which one it does."""
        call = self._read_call(exchange)
        if not exchange.conversation:
            return call, []
        threads = self._threads.pop(exchange.conversation, [])
        threads = self._threads[exchange.conversation] = [] if exchange.follows_compaction else threads
        if len(self._threads) > _REMEMBERED_CONVERSATIONS:
            self._threads.popitem(last=False)
        is_guessed = exchange.is_conversation_guessed
        return call, [earlier for earlier in threads if _may_carry_on(call, earlier, earlier is threads[0], is_guessed)]

    def settle(self, exchange: Exchange, call: UsageCall, parent: UsageCall | None) -> None:
        if parent and not call.usage.write and call.model == parent.model:
            call.lifetime = parent.lifetime
        if (threads := self._threads.get(exchange.conversation)) is not None:
            threads[:] = [call, *(other for other in threads if other is not parent)][:_THREADS_PER_CONVERSATION]

    def _read_call(self, exchange: Exchange) -> UsageCall:
        reply = complete_reply(Reply(), exchange, {}, exchange.response())
        assert reply.usage
        unknown, platform = (
            UNKNOWN_WITH_MARKERS if reply.usage.write else UNKNOWN_AUTOMATIC,
            parse_route(exchange.url).platform,
        )
        model = exchange.model or ""
        if (policy := policy_for(model, unknown, platform)) is unknown and reply.terms.served_model:
            model = reply.terms.served_model
            policy = policy_for(model, unknown, platform)
        is_long = reply.long_write and policy.long_ttl
        lifetime = (
            LIFETIMES[policy.long_ttl]
            if is_long
            else self._lifetime or LIFETIMES.get(policy.short_ttl, policy.lifetime)
        )
        return UsageCall(model, policy, (exchange.url, exchange.partition), exchange.time, reply.usage, reply, lifetime)


def _may_carry_on(call: UsageCall, earlier: UsageCall, is_latest: bool, is_guessed: bool) -> bool:
    """A conversation mostly grows. It shrinks a little when thinking is dropped, or another model counts it."""
    growth, is_same_model = call.usage.total / earlier.usage.total, call.model == earlier.model
    if is_guessed:
        low, high = (0.95, 1.25) if is_same_model else (0.7, 1.45)
        return low <= growth <= high and call.usage.total >= _MIN_TOKENS_TO_GUESS
    return growth >= 0.6 and (growth <= 2 or (is_latest and is_same_model))
