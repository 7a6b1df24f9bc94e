"""Dollars for lost tokens, from the price list that genai-prices ships. It is never fetched anew."""

from dataclasses import replace

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.prices import prices_for, why_no_prices
from prefix_snapshot._report.model import Report

# These report text that is sent uncached. The other rules report text that is written to the cache again.
_UNCACHED_RULES = frozenset(
    {"below-minimum", "breakpoint-dropped", "dynamic-too-large", "no-breakpoint", "uncached-instructions"}
)


def price_report(report: Report) -> None:
    """Prices a report's findings and declared changes, or notes why it cannot."""
    report.findings = [*map(price_finding, report.findings)]
    report.invalidations = [
        each._replace(changes=(*map(price_finding, each.changes),)) for each in report.invalidations
    ]
    losses = [*report.findings, *(change for each in report.invalidations for change in each.changes)]
    if any(each.estimated_tokens_lost and each.model for each in losses) and (why := why_no_prices()):
        report.notes = [*dict.fromkeys([*report.notes, why])]


def price_finding(finding: Finding) -> Finding:
    price = prices_for(finding.provider, finding.model) if finding.estimated_tokens_lost and finding.model else None
    if price is None or price.read == price.uncached:
        return finding
    never_written = finding.rule in _UNCACHED_RULES or (finding.rule == "snapshot-drift" and finding.recurring)
    per_token = (price.uncached if never_written else price.write) - price.read
    return replace(finding, estimated_dollars_lost=round(finding.estimated_tokens_lost * per_token, 8))
