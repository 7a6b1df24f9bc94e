from collections.abc import Iterator, Sequence

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import Rule, per_prefix
from prefix_snapshot._rules.triggers import ALL_REQUESTS

RULE = Rule(
    "below-minimum",
    "warning",
    "All that a request marks is shorter than the model's minimum.",
    "The provider accepts the markers, and caches nothing.",
    "Mark the history too, if it grows past the minimum. Padding a prompt seldom pays.\n"
    "If the tests use a toy prompt, set prefix_rules = below-minimum=off.",
    subject=per_prefix,
)


@ALL_REQUESTS.check(RULE)
def check(requests: Sequence[SimulatedRequest], context: RuleContext) -> Iterator[tuple[SimulatedRequest, Finding]]:
    """Judge a conversation by its longest request, because a short first turn is normal."""
    long_enough = {request.conversation for request in requests if request.predicted.read or request.predicted.write}
    longest: dict[int, tuple[int, SimulatedRequest]] = {}
    for request in requests:
        if request.conversation not in long_enough:
            tokens = request.shared_prompt.tokens_before(request.cached_end)
            if tokens > longest.get(request.conversation, (-1,))[0]:
                longest[request.conversation] = tokens, request
    for tokens, request in longest.values():
        prompt = request.shared_prompt
        asks_for_caching = prompt.policy.needs_markers or any(point.explicit for point in request.breakpoints)
        if request.breakpoints and asks_for_caching and tokens < (minimum := prompt.policy.minimum):
            message = f"~{tokens:,} tokens are marked, but {prompt.model} caches nothing under {minimum:,}"
            yield request, RULE.finding(message, path=prompt.path(request.cached_end - 1), **model_fields(prompt))
