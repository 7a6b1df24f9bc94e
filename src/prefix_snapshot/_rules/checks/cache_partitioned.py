from collections import defaultdict
from collections.abc import Iterator, Sequence

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.accounting import Account
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.due_reads import DueRead, list_due_reads
from prefix_snapshot._rules.loss import miss_fields, model_fields
from prefix_snapshot._rules.rule import Rule, per_prefix
from prefix_snapshot._rules.triggers import ALL_REQUESTS, CACHE_MISS

_MIN_MISSES = 3
_MOST_PER_MINUTE = 15
"""Above this rate for one prefix, OpenAI advises several keys."""

RULE = Rule(
    "cache-partitioned",
    "warning",
    "One conversation or prefix is spread over hosts, partitions or cache keys.",
    "Each host, workspace and region has a cache of its own, and from GPT-5.6 on so has each prompt_cache_key.",
    "Keep a conversation on one host and workspace, and use one prompt_cache_key for all who share a prefix.",
    subject=per_prefix,
)


@CACHE_MISS.check(RULE)
def check(request: SimulatedRequest, account: Account) -> Iterator[Finding]:
    if account.loss and account.loss.cause == "partitioned":
        where = (
            "under another prompt_cache_key, host or partition"
            if request.prompt.cache_key
            else "on another host or in another partition"
        )
        yield RULE.finding(f"the entry that it would read lies {where}", **miss_fields(request, account))


@ALL_REQUESTS.check(RULE)
def check_for_split_by_user(
    requests: Sequence[SimulatedRequest], context: RuleContext
) -> Iterator[tuple[SimulatedRequest, Finding]]:
    """Before GPT-5.6, `user` picks the machine where there is no `prompt_cache_key`."""
    by_prefix = defaultdict(list)
    for request in requests:
        prompt = request.shared_prompt
        if prompt.is_routed_by_user and prompt.policy.provider == "openai" and not prompt.policy.has_breakpoints:
            by_prefix[prompt.model, request.static.key].append(request)
    for group in by_prefix.values():
        minutes = (group[-1].timing.start - group[0].timing.start) / 60
        if group[0].timing.is_logged and len(group) - 1 > _MOST_PER_MINUTE * minutes:
            continue
        firsts = {request.shared_prompt.routing_key: request for request in reversed(group)}
        for reads in list_due_reads([request for request in group if request.parent is None]):
            missed = [each for each in reads if not each.read]
            of_new_users = [each for each in reads if firsts[each.request.shared_prompt.routing_key] is each.request]
            yield from map(_report_new_user, missed if len(missed) >= _MIN_MISSES and missed == of_new_users else ())


def _report_new_user(missed: DueRead) -> tuple[SimulatedRequest, Finding]:
    message = "each new `user` misses the prefix that the others have cached"
    fix = "Send one prompt_cache_key for all who share the prefix. It picks the machine in place of `user`."
    details = model_fields(missed.request.shared_prompt)
    return missed.request, RULE.finding(message, fix=fix, estimated_tokens_lost=missed.due, **details)
