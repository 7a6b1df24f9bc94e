from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.prompt import SYSTEM
from prefix_snapshot._rules.pair import RequestPair
from prefix_snapshot._rules.rule import Rule, per_conversation
from prefix_snapshot._rules.triggers import PREFIX_BROKEN

RULE = Rule(
    "dynamic-before-history",
    "warning",
    "The dynamic region of the system text changed within a conversation that caches its messages.",
    "The static prefix is still read. The history lies behind the changed text, so it is written on every turn.",
    "Keep the region fixed for a conversation, or move it behind the last marker:\n"
    "see prefix_snapshot.layout.with_dynamic_context.",
    subject=per_conversation,
    order=3,
)


@PREFIX_BROKEN.check(RULE)
def check(pair: RequestPair) -> Iterator[Finding]:
    if pair.system is not None and not (pair.static_changed or pair.is_bound):
        yield pair.report_change(RULE, "the dynamic region differs", SYSTEM, pair.system)
