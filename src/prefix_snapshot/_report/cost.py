"""Dollars for lost tokens, from the price list that genai-prices ships. It is never fetched anew."""

from dataclasses import replace

from prefix_snapshot._core.call_terms import PriceQuery
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.prices import prices_for, why_no_prices
from prefix_snapshot._report.model import Report

# These report text that is sent uncached. The other rules report text that is written to the cache again.
_UNCACHED_RULES = frozenset(
    {
        "below-minimum",
        "breakpoint-dropped",
        "breakpoint-lags",
        "breakpoint-stalled",
        "dynamic-too-large",
        "no-breakpoint",
        "uncached-instructions",
    }
)


def price_report(report: Report) -> None:
    """Price a report's findings and declared changes, or add a note on why that is not possible."""
    report.findings = [*map(price_finding, report.findings)]
    report.invalidations = [
        invalidation._replace(changes=(*map(price_finding, invalidation.changes),))
        for invalidation in report.invalidations
    ]
    losses = [*report.findings, *(change for invalidation in report.invalidations for change in invalidation.changes)]
    if any(loss.estimated_tokens_lost and loss.model for loss in losses) and (why := why_no_prices()):
        report.notes = [*dict.fromkeys([*report.notes, why])]


def price_finding(finding: Finding) -> Finding:
    if not (finding.estimated_tokens_lost and finding.model):
        return finding
    price = prices_for(finding.price_query or PriceQuery(finding.provider, finding.model))
    if price is None or price.read == price.uncached:
        return finding
    if finding.extra_bill:
        return replace(finding, estimated_dollars_lost=round(finding.extra_bill.dollars(price), 8))
    never_written = finding.rule in _UNCACHED_RULES or (finding.rule == "snapshot-drift" and finding.recurring)
    per_token = (price.uncached if never_written else price.write) - price.read
    return replace(finding, estimated_dollars_lost=round(finding.estimated_tokens_lost * per_token, 8))
