"""Which of genai-prices' lists may hold a model, and under which name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from prefix_snapshot._core.call_terms import CallTerms

# LiteLLM's, OpenRouter's and OpenTelemetry's names for a seller, where genai-prices does not know them.
_SELLERS = {
    **dict.fromkeys(("azure_ai", "azure.ai.openai", "azure.ai.inference"), "azure"),
    **dict.fromkeys(("z-ai", "zai"), "zai"),
    "fireworks_ai": "fireworks",
    "x_ai": "x-ai",
    "mistral_ai": "mistral",
    "mistralai": "mistral",
}
_SNAPSHOT_DATE = re.compile(r"-20\d{6}$")


class Listing(NamedTuple):
    """Without a seller or a URL, genai-prices picks the list by the model's name."""

    model: str
    seller: str | None = None
    url: str | None = None


def list_places_to_look(provider: str | None, model: str, terms: CallTerms) -> Iterator[Listing]:
    """Yield listings, the surest first: the host's, the logged seller's, and then what the model's name suggests."""
    names = [name.removeprefix("models/") for name in (model, terms.served_model) if name]
    names += [_SNAPSHOT_DATE.sub("", name) for name in names if "/" in name]
    if "bedrock" in terms.url + terms.seller:
        # The response names Claude as Anthropic does, and AWS lists it under its own id.
        names += [f"us.anthropic.{name}{version}" for name in names for version in ("", "-v1:0", "-v1")]
    yield from (Listing(name, url=terms.url) for name in names if terms.url)
    yield from (Listing(name, _SELLERS.get(terms.seller, terms.seller)) for name in names if terms.seller)
    for name in names:
        seller, slash, rest = name.partition("/")
        if slash:
            yield from (Listing(rest, _SELLERS.get(seller, seller)), Listing(name, "openrouter"))
        if re.search(r"(?:^|\.)(?:anthropic|openai|amazon)\.", name):
            yield Listing(name, "aws")
        yield Listing(name, None if provider == "other" else provider)
