from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.checks.shared_text_after_variable import SentAgain
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import Rule

_SEVERAL = 3
_WORTH_A_WARNING = 512

RULE = Rule(
    "write-never-read",
    "warning",
    "Several requests each pay a write premium on text that none sends again.",
    "A write costs more than uncached input, and pays off only when it is read.",
    "Put the last marker at the end of the shared text, or send none. From GPT-5.6 on, use the explicit mode.",
)


@RULE.on("end")
def check(requests: Sequence[SimulatedRequest], context: RuleContext) -> Iterator[tuple[SimulatedRequest, Finding]]:
    openers = [request for request in requests if request.parent is None and request not in context.memory(SentAgain)]
    if sum(bool(request.predicted.write) and not request.has_child for request in openers) < _SEVERAL:
        return
    users = Counter(request.static.key for request in openers)
    # Calls whose static prefix is their own may still come from one place in the code.
    kinds: defaultdict[object, list[SimulatedRequest]] = defaultdict(list)
    for request in openers:
        kinds[request.shared_prompt.model, request.static.key if users[request.static.key] > 1 else None].append(
            request
        )
    for kind in kinds.values():
        wasted = sorted(_wasted(kind), key=lambda each: each[0].number)
        # Where most conversations go on, the others merely ended early.
        for request, tokens in wasted if len(wasted) >= max(_SEVERAL, len(kind) * 0.75) else ():
            message = f"~{tokens:,} tokens are written to the cache, and no later request sends them again"
            path, model = request.prompt.path(request.cached_end - 1), model_fields(request.prompt)
            yield request, RULE.finding(message, path=path, estimated_tokens_lost=tokens, recurring=True, **model)


def _wasted(openers: list[SimulatedRequest]) -> Iterator[tuple[SimulatedRequest, int]]:
    """In sorted order, the request with the longest common start is a neighbour."""
    ordered = sorted(openers, key=lambda request: request.shared_prompt.digests)
    for place, request in enumerate(ordered):
        if request.predicted.write and not request.has_child:
            others = (each.shared_prompt for each in ordered[max(place - 1, 0) : place + 2] if each is not request)
            shared = max([request.predicted.read, *(_shared_tokens(request.prompt, other) for other in others)])
            if (tokens := request.prompt.tokens_before(request.cached_end) - shared) >= _WORTH_A_WARNING:
                yield request, tokens


def _shared_tokens(prompt: Prompt, other: Prompt) -> int:
    return prompt.tokens_before(*prompt.common_prefix(other))
