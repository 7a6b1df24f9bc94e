"""Dollars for lost tokens, from the price list that genai-prices ships. It is never fetched anew."""

import sys
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.price_lists import price_list
from prefix_snapshot._report.model import Report

# Small enough to stay below every long-context price tier.
_SAMPLE_TOKENS = 1000
# These report text that is sent uncached. The other rules report text that is written to the cache again.
_UNCACHED_RULES = frozenset(
    {"below-minimum", "breakpoint-dropped", "dynamic-too-large", "no-breakpoint", "uncached-instructions"}
)


class Prices(NamedTuple):
    """Dollars for one input token."""

    read: float
    write: float
    write_1h: float
    uncached: float


def with_prices(report: Report) -> None:
    """Prices a report's findings and declared changes, or notes why it cannot."""
    report.findings = [*map(priced, report.findings)]
    report.invalidations = [each._replace(changes=(*map(priced, each.changes),)) for each in report.invalidations]
    losses = [*report.findings, *(change for each in report.invalidations for change in each.changes)]
    if any(each.estimated_tokens_lost and each.model for each in losses) and (why := missing_prices()):
        report.notes = [*dict.fromkeys([*report.notes, why])]


def priced(finding: Finding) -> Finding:
    price = prices(finding.provider, finding.model) if finding.estimated_tokens_lost and finding.model else None
    if price is None or price.read == price.uncached:
        return finding
    never_written = finding.rule in _UNCACHED_RULES or (finding.rule == "snapshot-drift" and finding.recurring)
    per_token = (price.uncached if never_written else price.write) - price.read
    return replace(finding, estimated_dollars_lost=round(finding.estimated_tokens_lost * per_token, 8))


def missing_prices() -> str:
    """Why no model has a price. Empty if the price list is installed."""
    if find_spec("genai_prices"):
        return ""
    needs = "Python 3.11 and " if sys.version_info < (3, 11) else ""
    return f'costs in dollars need {needs}the "cost" extra: pip install "pytest-prefix-snapshot[cost]"'


@cache
def prices(provider: str | None, model: str) -> Prices | None:
    """None if they are not known. Where the list has no price for a kind of token, it is that of plain input."""
    if missing_prices():
        return None
    from genai_prices import Usage, calc_price

    model = model.removeprefix("models/")
    seller = price_list(provider or "other", model)
    size = _SAMPLE_TOKENS
    usages = [
        Usage(input_tokens=size, cache_read_tokens=size),
        Usage(input_tokens=size, cache_write_tokens=size),
        Usage(input_tokens=size, cache_write_tokens=size, cache_write_1h_tokens=size),
        Usage(input_tokens=size),
    ]
    try:
        return Prices(*(float(calc_price(each, model, provider_id=seller).input_price) / size for each in usages))
    except LookupError:
        return None
