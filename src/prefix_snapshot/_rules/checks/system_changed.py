from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.prompt import SYSTEM
from prefix_snapshot._rules.pair import RequestPair
from prefix_snapshot._rules.rule import DECLARE, Rule, per_conversation
from prefix_snapshot._rules.triggers import PREFIX_BROKEN

RULE = Rule(
    "system-changed",
    "error",
    "The static system text changed within a conversation.",
    "The system text comes before the history in the cache key, so both are lost.",
    f"Keep what changes out of the system text: see prefix_snapshot.layout.with_dynamic_context.\n{DECLARE}",
    subject=per_conversation,
    order=2,
)


@PREFIX_BROKEN.check(RULE)
def check(pair: RequestPair) -> Iterator[Finding]:
    if pair.system is not None and (pair.static_changed or pair.is_bound):
        yield pair.report_change(RULE, f"the {'static ' * pair.static_changed}system text differs", SYSTEM, pair.system)
