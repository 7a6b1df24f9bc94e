from collections.abc import Callable, Iterator
from itertools import takewhile

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.recipe import Prefix, PrefixEntry
from prefix_snapshot._rules.rule import Rule, per_path
from prefix_snapshot._rules.variants import SentPrefix, details_of, differing, name_of, tier_text, tokens_around
from prefix_snapshot._text.similarity import estimate_similarity

_NEARLY_EQUAL = 0.85
_WORTH_SHARING = 256
_USUAL_MINIMUM = 1024

RULE = Rule(
    "prefix-fragmented",
    "warning",
    "Conversations have nearly equal static prefixes.",
    "Each variant is a cache entry of its own, written and kept warm apart from the others.",
    "Share one static prefix, and move what differs behind its marker.",
    subject=per_path,
    order=1,
)


@RULE.on("prefix")
def check(
    use: SentPrefix, others: list[SentPrefix], appears_in_source: Callable[[str], bool]
) -> Iterator[tuple[SentPrefix, Finding]]:
    # Above the wire, most short prompts are a test's toys.
    worth_sharing = _USUAL_MINIMUM if use.prefix.approximate else _WORTH_SHARING
    for other in others:
        changes = differing(other.prefix, use.prefix) if other.wire_format == use.wire_format else []
        if not changes or tokens_around(use.prefix, changes[0][1])[1] < worth_sharing:
            continue
        start = _shared_tiers(use.prefix, changes[0][1])
        # By tier, as many shared tools do not make two different agents one.
        tiers = ([tier_text(each.prefix, tools=tools, start=start) for each in (other, use)] for tools in (True, False))
        if all(first == second or estimate_similarity(first, second) >= _NEARLY_EQUAL for first, second in tiers):
            message = f"the static prefix is nearly that of {name_of(other, use)}, but is cached apart from it"
            yield other, RULE.finding(message, **details_of(other, use) | {"recurring": False})


def _shared_tiers(prefix: Prefix, changed: PrefixEntry) -> int:
    """The blocks up to a marker ahead of the change. That entry is shared on purpose, and makes no variants alike."""
    before = takewhile(lambda entry: entry is not changed, prefix.blocks)
    return max((end for end, entry in enumerate(before, 1) if entry.markers), default=0)
