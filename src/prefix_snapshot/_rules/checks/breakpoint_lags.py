from collections import Counter
from collections.abc import Iterator, Sequence

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import Rule, per_prefix
from prefix_snapshot._rules.triggers import ALL_REQUESTS

_MIN_TOKENS, _MIN_REQUESTS = 2048, 3

RULE = Rule(
    "breakpoint-lags",
    "warning",
    "Long text lies behind the last marker, and the next request writes it.",
    "That text is billed in full, and then once more as a write. With the marker behind it, it is only written.",
    "Mark the last block that the next request sends again: see prefix_snapshot.layout.place_markers.",
    subject=per_prefix,
    needs_markers=True,
)


@ALL_REQUESTS.check(RULE)
def check(requests: Sequence[SimulatedRequest], context: RuleContext) -> Iterator[tuple[SimulatedRequest, Finding]]:
    lagging = {
        request.parent: tokens
        for request in requests
        if request.parent and (tokens := _measure_lag(request.parent, request))
    }
    counts = Counter(request.static.key for request in lagging)
    for request, tokens in lagging.items():
        if counts[request.static.key] >= _MIN_REQUESTS:
            prompt = request.shared_prompt
            message = f"~{tokens:,} tokens lie behind the last marker, and are written only by the next request"
            details = {"path": prompt.path(request.cached_end - 1), "estimated_tokens_lost": tokens}
            yield request, RULE.finding(message, recurring=True, **details, **model_fields(prompt))


def _measure_lag(parent: SimulatedRequest, request: SimulatedRequest) -> int:
    """Return the tokens that the parent sent uncached and the request writes, or 0 if they are few."""
    is_followed = request.cached_end > parent.cached_end > 0 and request.matched_blocks >= parent.cached_end
    if parent.predicted.uncached < _MIN_TOKENS or not (is_followed and request.predicted.write):
        return 0
    old = parent.prompt
    end = min(old.common_prefix(request.prompt)[0], request.cached_end)
    tokens = old.tokens_before(end) - old.tokens_before(parent.cached_end)
    return tokens if tokens >= _MIN_TOKENS else 0
