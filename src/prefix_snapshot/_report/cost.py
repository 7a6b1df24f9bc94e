"""Dollars for lost tokens, from the price list that genai-prices ships. It is never fetched anew."""

from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from prefix_snapshot._core.finding import Finding

# Small enough to stay below every long-context price tier.
_SAMPLE_TOKENS = 1000
# These report text that is sent uncached. The other rules report text that is written to the cache again.
_UNCACHED_RULES = frozenset(
    {"below-minimum", "breakpoint-dropped", "dynamic-too-large", "no-breakpoint", "uncached-instructions"}
)
_PRICE_LISTS = {"bedrock": "aws", "other": None}


class _Surcharge(NamedTuple):
    """Dollars a token, beyond the price of a cache read."""

    written: float
    uncached: float


def priced(finding: Finding) -> Finding:
    if not (finding.estimated_tokens_lost and finding.model and (price := _surcharge(finding.provider, finding.model))):
        return finding
    per_token = price.uncached if finding.rule in _UNCACHED_RULES else price.written
    return replace(finding, estimated_dollars_lost=round(finding.estimated_tokens_lost * per_token, 8))


@cache
def _surcharge(provider: str | None, model: str) -> _Surcharge | None:
    if find_spec("genai_prices") is None:
        return None
    from genai_prices import Usage, calc_price

    model = model.removeprefix("models/")
    price_list = _price_list(provider or "other", model)
    usages = [
        Usage(input_tokens=_SAMPLE_TOKENS, cache_read_tokens=_SAMPLE_TOKENS),
        Usage(input_tokens=_SAMPLE_TOKENS, cache_write_tokens=_SAMPLE_TOKENS),
        Usage(input_tokens=_SAMPLE_TOKENS),
    ]
    try:
        read, written, uncached = (calc_price(usage, model, provider_id=price_list).input_price for usage in usages)
    except LookupError:
        return None
    if read == uncached:  # The list has no cache price for this model.
        return None
    return _Surcharge(float(written - read) / _SAMPLE_TOKENS, float(uncached - read) / _SAMPLE_TOKENS)


def _price_list(provider: str, model: str) -> str | None:
    """A model's spelling can show who sells it. With None, genai-prices picks the list by the model's name."""
    if "anthropic." in model:
        return "aws"
    if "/" in model and provider != "bedrock":
        return "openrouter"
    return _PRICE_LISTS.get(provider, provider)
