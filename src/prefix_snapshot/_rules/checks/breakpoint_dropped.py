from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._rules.pair import RequestPair
from prefix_snapshot._rules.rule import Rule, per_conversation
from prefix_snapshot._rules.triggers import PREFIX_BROKEN

RULE = Rule(
    "breakpoint-dropped",
    "error",
    "The history is intact, but no breakpoint is left at or after its cache entry.",
    "The provider looks for entries only backwards from a breakpoint.",
    "Mark the messages on every code path: see prefix_snapshot.layout.place_markers.",
    subject=per_conversation,
    needs_markers=True,
    order=6,
)


@PREFIX_BROKEN.check(RULE)
def check(pair: RequestPair) -> Iterator[Finding]:
    if (unreached := pair.unreached_entry) and unreached.next_breakpoint is None:
        yield RULE.finding(f"no breakpoint leads back to the entry of {pair.earlier}", **unreached.details)
