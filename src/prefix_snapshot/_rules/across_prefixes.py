"""Compares each new static prefix with the earlier ones that resemble it."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._rules.catalog import checks_on
from prefix_snapshot._rules.variants import Prefixes, Use


class Variants(NamedTuple):
    finding: Finding
    uses: tuple[Use, Use]


def variants(
    uses: Iterable[Use], project_holds: Callable[[str], bool], known: Prefixes | None = None
) -> Iterator[Variants]:
    """Takes one use of each distinct prefix, and gives at most one finding for it."""
    known = known or Prefixes()
    for use in uses:
        others = known.add(use)
        results = (result for _, check in checks_on("prefix") for result in check(use, others, project_holds))
        if first := next(results, None):
            yield Variants(first[1], (first[0], use))
