from collections.abc import Iterator, Sequence

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.due_reads import lacks_routing_key, list_due_reads
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._rules.triggers import ALL_REQUESTS

RULE = Rule(
    "no-routing-key",
    "warning",
    "Reads are missed on a host that routes by a key, and the requests carry none.",
    "Each replica of Fireworks and xAI has a cache of its own. Without a key, a request may reach any of them.",
    "Give a conversation one prompt_cache_key, or x-session-affinity (Fireworks) or x-grok-conv-id (xAI).",
    references=("https://docs.fireworks.ai/guides/prompt-caching",),
)


@ALL_REQUESTS.check(RULE)
def check(requests: Sequence[SimulatedRequest], context: RuleContext) -> Iterator[tuple[SimulatedRequest, Finding]]:
    for reads in list_due_reads([*filter(lacks_routing_key, requests)]):
        missed = [each for each in reads if 2 * each.read < each.due]
        for request, due, read in missed if len(missed) >= 2 else ():
            message = f"{len(missed)} of {len(reads)} due reads were missed, and no request names a replica"
            yield (
                request,
                RULE.finding(message, estimated_tokens_lost=due - read, **model_fields(request.shared_prompt)),
            )
