from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.checks.shared_text_after_variable import RequestsWithSharedText
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._rules.triggers import ALL_REQUESTS

_MIN_REQUESTS = 3
_MIN_TOKENS = 512

RULE = Rule(
    "write-never-read",
    "warning",
    "Several requests each pay a write premium on text that none sends again.",
    "A write costs more than uncached input, and pays off only when it is read.",
    "Put the last marker at the end of the shared text, or send none. From GPT-5.6 on, use the explicit mode.",
)


@ALL_REQUESTS.check(RULE)
def check(requests: Sequence[SimulatedRequest], context: RuleContext) -> Iterator[tuple[SimulatedRequest, Finding]]:
    first_requests = [
        request
        for request in requests
        if request.parent is None and request not in context.memory(RequestsWithSharedText)
    ]
    if sum(bool(request.predicted.write) and not request.has_child for request in first_requests) < _MIN_REQUESTS:
        return
    users = Counter(request.static.key for request in first_requests)
    # Calls whose static prefix is their own may still come from one place in the code.
    kinds: defaultdict[object, list[SimulatedRequest]] = defaultdict(list)
    for request in first_requests:
        kinds[request.shared_prompt.model, request.static.key if users[request.static.key] > 1 else None].append(
            request
        )
    for kind in kinds.values():
        wasted = sorted(_find_wasted_writes(kind), key=lambda waste: waste[0].number)
        # Where most conversations go on, the others merely ended early.
        for request, tokens in wasted if len(wasted) >= max(_MIN_REQUESTS, len(kind) * 0.75) else ():
            message = f"~{tokens:,} tokens are written to the cache, and no later request sends them again"
            path, model = request.prompt.path(request.cached_end - 1), model_fields(request.prompt)
            yield request, RULE.finding(message, path=path, estimated_tokens_lost=tokens, recurring=True, **model)


def _find_wasted_writes(first_requests: list[SimulatedRequest]) -> Iterator[tuple[SimulatedRequest, int]]:
    """Yield each request with the tokens that it writes, and that no other request starts with.

    In sorted order, the request with the longest common start is a neighbour.
    """
    ordered = sorted(first_requests, key=lambda request: request.shared_prompt.digests)
    for place, request in enumerate(ordered):
        if request.predicted.write and not request.has_child:
            others = (other.shared_prompt for other in ordered[max(place - 1, 0) : place + 2] if other is not request)
            shared = max([request.predicted.read, *(_shared_tokens(request.prompt, other) for other in others)])
            if (tokens := request.prompt.tokens_before(request.cached_end) - shared) >= _MIN_TOKENS:
                yield request, tokens


def _shared_tokens(prompt: Prompt, other: Prompt) -> int:
    return prompt.tokens_before(*prompt.common_prefix(other))
