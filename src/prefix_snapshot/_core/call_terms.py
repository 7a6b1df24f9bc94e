"""What a log or a response says of a call, besides its prompt and its token counts."""

from typing import NamedTuple


class CallTerms(NamedTuple):
    """What a call's price depends on. An empty field is unknown."""

    served_model: str = ""
    """The model as the response names it. The request may name only a deployment."""
    seller: str = ""
    """As a logger names it, such as `vertex_ai`."""
    url: str = ""
    service_tier: str = ""
    speed: str = ""


NO_TERMS = CallTerms()


class PriceQuery(NamedTuple):
    provider: str | None
    """Whose cache rules the model has."""
    model: str
    terms: CallTerms = NO_TERMS
    tokens: int = 0
    """The whole request's input, since a long one is dearer throughout."""
    time: float | None = None
    """None for now."""
