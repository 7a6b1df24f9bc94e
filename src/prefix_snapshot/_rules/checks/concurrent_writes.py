from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import missed
from prefix_snapshot._rules.rule import Rule, per_prefix

RULE = Rule(
    "concurrent-writes",
    "warning",
    "Requests write one prefix because none could read the others' yet.",
    "An entry can be read only once the response that writes it has begun.",
    "Send one request first, and start the others when its response begins.",
    subject=per_prefix,
)


@RULE.on("miss")
def check(request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    if request.miss and request.miss.cause == "concurrent" and (details := missed(request)):
        yield RULE.finding("it started before the request that was writing the same prefix had an answer", **details)
