from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.prompt import TOOLS
from prefix_snapshot._rules.pair import Pair
from prefix_snapshot._rules.rule import DECLARE, Rule, per_conversation

RULE = Rule(
    "tools-changed",
    "error",
    "The tools changed within a conversation.",
    "Tools come first in the cache key, so a tool that is added, removed, edited or moved loses everything.",
    f"Send the same tools in the same order on every turn, and load rare ones with defer_loading.\n{DECLARE}",
    subject=per_conversation,
    order=1,
)


@RULE.on("break")
def check(pair: Pair) -> Iterator[Finding]:
    if pair.tools is not None:
        yield pair.changed(RULE, "the tools differ", TOOLS, pair.tools)
