"""Compares each new static prefix with the earlier ones that resemble it."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._rules.catalog import checks_for
from prefix_snapshot._rules.variants import PrefixIndex, SentPrefix


class Variants(NamedTuple):
    finding: Finding
    uses: tuple[SentPrefix, SentPrefix]


def find_variants(
    uses: Iterable[SentPrefix], appears_in_source: Callable[[str], bool], known: PrefixIndex | None = None
) -> Iterator[Variants]:
    """Takes one use of each distinct prefix, and gives at most one finding for it."""
    known = known or PrefixIndex()
    for use in uses:
        others = known.add(use)
        results = (result for _, check in checks_for("prefix") for result in check(use, others, appears_in_source))
        if first := next(results, None):
            yield Variants(first[1], (first[0], use))
