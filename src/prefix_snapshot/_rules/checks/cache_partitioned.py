from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.accounting import Account
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.loss import miss_fields
from prefix_snapshot._rules.rule import Rule, per_prefix
from prefix_snapshot._rules.triggers import CACHE_MISS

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
