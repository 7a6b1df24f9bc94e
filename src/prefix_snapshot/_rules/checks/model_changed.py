from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._rules.loss import loss_fields
from prefix_snapshot._rules.pair import RequestPair
from prefix_snapshot._rules.rule import DECLARE, Rule, per_conversation
from prefix_snapshot._rules.triggers import HISTORY_MOVED

RULE = Rule(
    "model-changed",
    "warning",
    "Cached history moves to another model.",
    "Each model has a cache of its own.",
    f"Keep one model for a conversation, or hand the other one a summary.\n{DECLARE}",
    subject=per_conversation,
)


@HISTORY_MOVED.check(RULE)
def check(pair: RequestPair) -> Iterator[Finding]:
    if pair.old.model != pair.new.model:
        message = f"history from {pair.earlier} on {pair.old.model} moves to {pair.new.model}"
        yield RULE.finding(message, path="model", **loss_fields(pair.parent, 0))
