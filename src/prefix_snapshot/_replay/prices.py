"""Each model's prices, from the list that genai-prices ships. The list is never fetched anew."""

import sys
from functools import cache
from importlib.util import find_spec

from prefix_snapshot._core.bill import Prices
from prefix_snapshot._providers.price_lists import price_list_for

# Small enough to stay below every long-context price tier.
_SAMPLE_TOKENS = 1000


def why_no_prices() -> str:
    """Return why no model has a price, or an empty string if the price list is installed."""
    if find_spec("genai_prices"):
        return ""
    needs = "Python 3.11 and " if sys.version_info < (3, 11) else ""
    return f'costs in dollars need {needs}the "cost" extra: pip install "pytest-prefix-snapshot[cost]"'


@cache
def prices_for(provider: str | None, model: str) -> Prices | None:
    """Return None for an unknown model. A kind of token that the list has no price for costs as much as input."""
    if why_no_prices():
        return None
    from genai_prices import Usage, calc_price

    model = model.removeprefix("models/")
    seller = price_list_for(provider or "other", model)
    size = _SAMPLE_TOKENS
    usages = [
        Usage(input_tokens=size, cache_read_tokens=size),
        Usage(input_tokens=size, cache_write_tokens=size),
        Usage(input_tokens=size, cache_write_tokens=size, cache_write_1h_tokens=size),
        Usage(input_tokens=size),
    ]
    try:
        return Prices(*(float(calc_price(usage, model, provider_id=seller).input_price) / size for usage in usages))
    except LookupError:
        return None
