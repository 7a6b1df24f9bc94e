from collections.abc import Callable, Iterator
from itertools import takewhile

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.prefix import Prefix, PrefixEntry
from prefix_snapshot._rules.rule import Rule, per_path
from prefix_snapshot._rules.triggers import SIMILAR_PREFIXES
from prefix_snapshot._rules.variants import (
    SentPrefix,
    describe_variant,
    list_differing_blocks,
    name_other_use,
    split_tokens_at,
    tier_text,
)
from prefix_snapshot._text.similarity import estimate_similarity

_NEARLY_EQUAL = 0.85
_MIN_TOKENS_TO_SHARE = 256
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


@SIMILAR_PREFIXES.check(RULE)
def check(
    use: SentPrefix, others: list[SentPrefix], appears_in_source: Callable[[str], bool]
) -> Iterator[tuple[SentPrefix, Finding]]:
    # Most short prompts that reach a fake model are made up for the test.
    min_tokens = _USUAL_MINIMUM if use.prefix.approximate else _MIN_TOKENS_TO_SHARE
    for other in others:
        changes = list_differing_blocks(other.prefix, use.prefix) if other.wire_format == use.wire_format else []
        if not changes or split_tokens_at(use.prefix, changes[0][1])[1] < min_tokens:
            continue
        start = _count_shared_blocks(use.prefix, changes[0][1])
        # Tools and text are compared apart, because two different agents can share most of their tools.
        tiers = ([tier_text(sent.prefix, tools=tools, start=start) for sent in (other, use)] for tools in (True, False))
        if all(first == second or estimate_similarity(first, second) >= _NEARLY_EQUAL for first, second in tiers):
            message = f"the static prefix is nearly that of {name_other_use(other, use)}, but is cached apart from it"
            yield other, RULE.finding(message, **describe_variant(other, use) | {"recurring": False})


def _count_shared_blocks(prefix: Prefix, changed: PrefixEntry) -> int:
    """Return how many blocks lie ahead of the last marker before the change.

    The prefixes share that cache entry on purpose, so it does not make them alike.
    """
    before = takewhile(lambda entry: entry is not changed, prefix.blocks)
    return max((end for end, entry in enumerate(before, 1) if entry.markers), default=0)
