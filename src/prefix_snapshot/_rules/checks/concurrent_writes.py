from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.accounting import Account
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.loss import miss_fields
from prefix_snapshot._rules.rule import Rule, per_prefix
from prefix_snapshot._rules.triggers import CACHE_MISS

RULE = Rule(
    "concurrent-writes",
    "warning",
    "Requests write one prefix because none could read the others' yet.",
    "An entry can be read only once the response that writes it has begun.",
    "Send one request first, and start the others when its response begins.",
    subject=per_prefix,
)


@CACHE_MISS.check(RULE)
def check(request: SimulatedRequest, account: Account) -> Iterator[Finding]:
    if account.loss and account.loss.cause == "concurrent":
        message = "it started before the request that was writing the same prefix had an answer"
        yield RULE.finding(message, **miss_fields(request, account))
