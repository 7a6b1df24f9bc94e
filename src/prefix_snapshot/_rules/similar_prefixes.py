"""Compares each new static prefix with the earlier ones that resemble it."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._rules.catalog import list_checks
from prefix_snapshot._rules.triggers import SIMILAR_PREFIXES
from prefix_snapshot._rules.variants import PrefixIndex, SentPrefix


class VariantFinding(NamedTuple):
    finding: Finding
    uses: tuple[SentPrefix, SentPrefix]


def find_variants(
    uses: Iterable[SentPrefix], appears_in_source: Callable[[str], bool], known: PrefixIndex | None = None
) -> Iterator[VariantFinding]:
    """Yield at most one finding for each prefix. `uses` holds one use of each distinct prefix."""
    known = known or PrefixIndex()
    for use in uses:
        others = known.add(use)
        results = (
            result for check in list_checks(SIMILAR_PREFIXES) for result in check(use, others, appears_in_source)
        )
        if first := next(results, None):
            yield VariantFinding(first[1], (first[0], use))
