"""What a request's URL says about who serves it."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple
from urllib.parse import unquote

Platform = Literal["direct", "bedrock", "vertex", "azure", "openrouter"]

_MODEL = re.compile(r"/model/(.+)/(?:invoke|converse)|/models/([^/]+):")
_PLATFORMS: dict[Platform, re.Pattern[str]] = {
    "bedrock": re.compile(r"/model/.+/(?:invoke|converse)"),
    "vertex": re.compile(r"aiplatform\.googleapis\.com|:(?:streamR|r)awPredict$"),
    "azure": re.compile(r"\.azure\.com[:/]"),
    "openrouter": re.compile(r"openrouter\.ai/"),
}


class Route(NamedTuple):
    url: str
    model: str
    """Empty unless the path names it."""
    platform: Platform


@lru_cache(maxsize=1024)
def parse_route(url: str) -> Route:
    model = _MODEL.search(url)
    platform = next((name for name, pattern in _PLATFORMS.items() if pattern.search(url)), None)
    return Route(url, unquote(model[1] or model[2]) if model else "", platform or "direct")
