"""Which of genai-prices' lists holds a model."""

_PRICE_LISTS = {"bedrock": "aws", "other": None}


def price_list_for(provider: str, model: str) -> str | None:
    """A model's spelling can show who sells it. With None, genai-prices picks the list by the model's name."""
    if "anthropic." in model:
        return "aws"
    if "/" in model and provider != "bedrock":
        return "openrouter"
    return _PRICE_LISTS.get(provider, provider)
