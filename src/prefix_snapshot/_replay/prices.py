"""Each request's prices, from the list that genai-prices ships. The list is never fetched anew."""

import sys
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timezone
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

from prefix_snapshot._core.bill import Prices
from prefix_snapshot._core.call_terms import CallTerms, PriceQuery
from prefix_snapshot._providers.price_lists import list_places_to_look

# Small enough to stay below every long-context price tier.
_SAMPLE_TOKENS = 1000
_SLOT_SECONDS = 1800
"""The list's prices change only on the hour or the half hour."""


def why_no_prices() -> str:
    """Return why no model has a price, or an empty string if the price list is installed."""
    if find_spec("genai_prices"):
        return ""
    needs = "Python 3.11 and " if sys.version_info < (3, 11) else ""
    return f'costs in dollars need {needs}the "cost" extra: pip install "pytest-prefix-snapshot[cost]"'


def prices_for(query: PriceQuery) -> Prices | None:
    """Return None for an unknown model. A kind of token that the list has no price for costs as much as input."""
    listed = _find_listed_model(query.provider, query.model, query.terms)
    return listed.look_up(query.tokens, query.time) if listed else None


class _ListedModel:
    """One model of one seller, at one tier and speed. A log asks for its prices once for each request."""

    def __init__(self, model_info: Any, terms: CallTerms) -> None:
        self._info = model_info
        context = {"service_tier": terms.service_tier, "speed": terms.speed}
        context |= {"processing": "batch"} if terms.service_tier == "batch" or terms.url.endswith("/batches") else {}
        self._context = {key: value for key, value in context.items() if value}
        self._thresholds = sorted(set(_list_size_thresholds(model_info)))
        variants = model_info.price_variants or ()
        self._varies = isinstance(model_info.prices, list) or any(variant.constraint for variant in variants)
        self._by_slot = lru_cache(maxsize=256)(self._look_up_slot)
        self._by_price_list: dict[tuple[str, int], Prices] = {}

    def look_up(self, tokens: int, time: float | None) -> Prices:
        slot = int(time // _SLOT_SECONDS) if self._varies and time is not None else None
        return self._by_slot(slot, bisect_left(self._thresholds, tokens))

    def _look_up_slot(self, slot: int | None, size_tier: int) -> Prices:
        from genai_prices import Usage

        when = (
            datetime.now(timezone.utc) if slot is None else datetime.fromtimestamp(slot * _SLOT_SECONDS, timezone.utc)
        )
        price_list = self._info.get_prices(when, self._context)
        if (key := (repr(vars(price_list)), size_tier)) not in self._by_price_list:
            size = self._thresholds[size_tier - 1] + 1 if size_tier else _SAMPLE_TOKENS
            usages = [
                Usage(input_tokens=size, cache_read_tokens=size),
                Usage(input_tokens=size, cache_write_tokens=size),
                Usage(input_tokens=size, cache_write_tokens=size, cache_write_1h_tokens=size),
                Usage(input_tokens=size),
            ]
            self._by_price_list[key] = Prices(
                *(float(price_list.calc_price(usage)["input_price"] / size) for usage in usages)
            )
        return self._by_price_list[key]


@lru_cache(maxsize=1024)
def _find_listed_model(provider: str | None, model: str, terms: CallTerms) -> _ListedModel | None:
    if why_no_prices():
        return None
    from genai_prices.data_snapshot import get_snapshot

    for name, seller, url in list_places_to_look(provider, model, terms):
        with suppress(LookupError):
            return _ListedModel(get_snapshot().find_provider_model(name, None, seller, url)[1], terms)
    return None


def _list_size_thresholds(model_info: Any) -> Iterator[int]:
    """Yield the sizes past which a whole request costs more."""
    conditional = model_info.prices if isinstance(model_info.prices, list) else [model_info]
    for holder in (*conditional, *(model_info.price_variants or ())):
        for price in vars(holder.prices).values():
            yield from (tier.start for tier in getattr(price, "tiers", ()))
