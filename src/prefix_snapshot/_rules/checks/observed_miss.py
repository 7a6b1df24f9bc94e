from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import Rule

_SAFELY_OVER = 1.1

RULE = Rule(
    "observed-miss",
    "warning",
    "The model predicts reads, and real usage keeps showing none.",
    "The requests are right, so something between them and the provider loses the markers or the cache.",
    "See whether a gateway drops the markers, rewrites the prompt, or spreads requests over several accounts.",
    needs_markers=True,
)


@dataclass(slots=True)
class _Route:
    misses: int = 0
    """In a row."""
    ever_read: bool = False
    last: tuple[int, int] = (0, 0)
    """The reported and the estimated size of the latest request."""


class _Routes(defaultdict[tuple[str, str], _Route]):
    def __init__(self) -> None:
        super().__init__(_Route)
        self._counted = 0

    def of(self, request: SimulatedRequest) -> _Route:
        return self[request.timing.partition, request.shared_prompt.model]

    def count_reads(self, requests: list[SimulatedRequest]) -> None:
        for request in requests[self._counted :]:
            if request.reply.usage and request.reply.usage.read:
                route = self.of(request)
                route.misses, route.ever_read = 0, True
        self._counted = len(requests)


@RULE.on("unread")
def check(request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    usage, prompt, predicted = request.reply.usage, request.prompt, request.predicted
    if not (usage and request.reply.reports_cache_reads and prompt.policy.has_breakpoints):
        return
    routes = context.memory(_Routes)
    routes.count_reads(context.requests)
    route = routes.of(request)
    # A stub reports a size that has nothing to do with the request, or always the same one.
    scale = usage.total / max(predicted.total, 1)
    is_stub = not 0.5 <= scale <= 2 or (usage.total == route.last[0] and predicted.total != route.last[1])
    route.last = usage.total, predicted.total
    if is_stub or predicted.read * scale < _SAFELY_OVER * max(prompt.policy.minimum, 1):
        return
    route.misses += 1
    if route.misses > 1 + route.ever_read:
        tokens = round(predicted.read * scale)
        message = f"~{tokens:,} tokens should be read, but the usage shows no read, {route.misses} times in a row"
        yield RULE.finding(message, estimated_tokens_lost=tokens, recurring=True, **model_fields(prompt))
