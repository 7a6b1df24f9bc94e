"""Dollars for tokens that were added up by tariff."""

from collections.abc import Mapping
from math import fsum

from prefix_snapshot._core.bill import Bill
from prefix_snapshot._report.audit.model import Tariff


def price_bills(bills: Mapping[Tariff, Bill]) -> float | None:
    """Return the dollars of the tariffs that have prices, or None if none has."""
    known = [bill.dollars(prices) for (_, prices), bill in bills.items() if prices]
    # An exact sum, so that it does not depend on the order in which the windows were merged.
    return round(fsum(known), 8) + 0.0 if known else None
