from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.accounting import measure_promised_read
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._rules.triggers import NO_CACHE_READ

RULE = Rule(
    "observed-miss",
    "warning",
    "The model predicts reads, and real usage keeps showing none.",
    "The requests are right, so something between them and the provider loses the markers or the cache.",
    "See whether a gateway drops the markers, rewrites the prompt, or spreads requests over several accounts.",
    needs_markers=True,
)


@dataclass(slots=True)
class _CacheHistory:
    misses: int = 0
    """How many requests in a row should have read, and did not."""
    ever_read: bool = False
    last_sizes: tuple[int, int] = (0, 0)
    """The reported and the estimated size of the latest request."""


class _HistoriesByCache(defaultdict[tuple[str, str], _CacheHistory]):
    def __init__(self) -> None:
        super().__init__(_CacheHistory)
        self._counted = 0

    def find(self, request: SimulatedRequest) -> _CacheHistory:
        return self[request.timing.partition, request.shared_prompt.model]

    def count_reads(self, requests: list[SimulatedRequest]) -> None:
        for request in requests[self._counted :]:
            if request.reply.usage and request.reply.usage.read:
                history = self.find(request)
                history.misses, history.ever_read = 0, True
        self._counted = len(requests)


@NO_CACHE_READ.check(RULE)
def check(request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    usage, prompt, predicted = request.reply.usage, request.prompt, request.predicted
    if not (usage and request.reply.reports_cache_reads and prompt.policy.has_breakpoints):
        return
    histories = context.memory(_HistoriesByCache)
    histories.count_reads(context.requests)
    history = histories.find(request)
    # A mock reports the same size whatever the request.
    is_stub = usage.total == history.last_sizes[0] and predicted.total != history.last_sizes[1]
    history.last_sizes = usage.total, predicted.total
    if is_stub or not (tokens := measure_promised_read(request)):
        return
    history.misses += 1
    if history.misses > 1 + history.ever_read:
        message = f"~{tokens:,} tokens should be read, but the usage shows no read, {history.misses} times in a row"
        yield RULE.finding(message, estimated_tokens_lost=tokens, recurring=True, **model_fields(prompt))
