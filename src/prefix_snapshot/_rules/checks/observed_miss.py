from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.accounting import measure_promised_read
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.due_reads import DueRead, lacks_routing_key, list_due_reads
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._rules.triggers import ALL_REQUESTS, NO_CACHE_READ

_ENOUGH_READS, _FLAT_REQUESTS = 8, 5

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
    is_reported: bool = False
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
    if not (usage and prompt.policy.has_breakpoints) or lacks_routing_key(request):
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
        history.is_reported = True
        message = f"~{tokens:,} tokens should be read, but the usage shows no read, {history.misses} times in a row"
        yield RULE.finding(message, estimated_tokens_lost=tokens, recurring=True, **model_fields(prompt))


@ALL_REQUESTS.check(RULE)
def check_over_time(
    requests: Sequence[SimulatedRequest], context: RuleContext
) -> Iterator[tuple[SimulatedRequest, Finding]]:
    histories = context.memory(_HistoriesByCache)
    for reads in list_due_reads([request for request in requests if not lacks_routing_key(request)]):
        first = reads[0].request
        if first.shared_prompt.approximate or histories.find(first).is_reported:
            continue
        if found := _find_many_misses(reads) or _find_flat_read(reads):
            (request, due, read), message, fix = found
            details = {"estimated_tokens_lost": due - read, "fix": fix, **model_fields(request.shared_prompt)}
            yield request, RULE.finding(message, recurring=True, **details)


def _find_many_misses(reads: list[DueRead]) -> tuple[DueRead, str, str] | None:
    missed = [each for each in reads if not each.read]
    if len(reads) < _ENOUGH_READS:
        return None
    if reads[0].request.shared_prompt.policy.has_breakpoints:
        is_often = 3 * len(missed) >= len(reads)
        return (missed[0], f"{len(missed)} of {len(reads)} promised reads were missed", RULE.fix) if is_often else None
    fix = (
        "This cache promises no read. Ask for an explicit one where the host has it, such as by a marker on OpenRouter."
    )
    return (missed[0], f"the usage shows none of {len(reads)} possible reads", fix) if missed == reads else None


def _find_flat_read(reads: list[DueRead]) -> tuple[DueRead, str, str] | None:
    runs: dict[int, list[DueRead]] = {}
    for each in reads:
        run = runs.get(each.request.conversation, [])
        run = runs[each.request.conversation] = [*run, each] if run and run[0].read == each.read else [each]
        if each.read and len(run) >= _FLAT_REQUESTS and each.due >= 2 * max(run[0].due, each.read):
            message = (
                f"the usage shows the same read of {each.read:,} tokens {len(run)} times, while the history doubled"
            )
            fix = "A gateway may cache only the first marked part, as LiteLLM does for Gemini. Try it without markers."
            return each, message, fix
    return None
