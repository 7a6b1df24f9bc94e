from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.prompt import TOOLS
from prefix_snapshot._rules.pair import RequestPair
from prefix_snapshot._rules.rule import DECLARE, Rule, per_conversation
from prefix_snapshot._rules.triggers import PREFIX_BROKEN

RULE = Rule(
    "tools-changed",
    "error",
    "The tools changed within a conversation.",
    "Tools come first in the cache key, so a tool that is added, removed, edited or moved loses everything.",
    f"Send the same tools in the same order on every turn, and load rare ones with defer_loading.\n{DECLARE}",
    subject=per_conversation,
    order=1,
)


@PREFIX_BROKEN.check(RULE)
def check(pair: RequestPair) -> Iterator[Finding]:
    if pair.tools is not None:
        yield pair.report_change(RULE, "the tools differ", TOOLS, pair.tools)
