from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._rules.pair import RequestPair
from prefix_snapshot._rules.rule import Rule, per_conversation
from prefix_snapshot._rules.triggers import PREFIX_BROKEN

RULE = Rule(
    "lookback-exceeded",
    "error",
    "The history is intact, but its cache entry is too far behind every breakpoint.",
    "From each breakpoint the provider looks for an entry at 20 positions only.",
    "Keep a marker on the block that the previous request marked last.",
    subject=per_conversation,
    needs_markers=True,
    order=7,
)


@PREFIX_BROKEN.check(RULE)
def check(pair: RequestPair) -> Iterator[Finding]:
    if (unreached := pair.unreached_entry) and (nearest := unreached.next_breakpoint):
        doubtful = pair.new.policy.may_reach_entry(pair.new, unreached.position, nearest)
        message = f"the entry of {pair.earlier} is {nearest - unreached.position} blocks behind the next breakpoint"
        yield RULE.finding(message, severity="warning" if doubtful else "error", **unreached.details)
