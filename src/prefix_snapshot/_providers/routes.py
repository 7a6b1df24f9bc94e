"""The one table of LLM routes, and what else a request's URL says about who serves it."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple
from urllib.parse import unquote

WireFormatName = Literal["gemini", "nova", "converse", "anthropic", "chat", "interactions", "responses"]
Platform = Literal["direct", "bedrock", "vertex", "azure", "openrouter"]

_BEDROCK_INVOKE = r"/model/.+/invoke(?:-with-response-stream)?$"
_ROUTES: dict[WireFormatName, str] = {
    "gemini": r"/[^/]+:(?:streamG|g)enerateContent$",
    "nova": _BEDROCK_INVOKE,
    "converse": r"/model/.+/converse(?:-stream)?$",
    "anthropic": rf"/messages(?:/batches)?$|{_BEDROCK_INVOKE}|:(?:streamR|r)awPredict$",
    "chat": r"/chat/completions$",
    "interactions": r"/v1(?:alpha|beta)?\d?/(?:.+/)?interactions$",
    "responses": r"/responses$",
}
_MODEL = re.compile(r"/model/(.+)/(?:invoke|converse)|/models/([^/]+):")
_PLATFORMS: dict[Platform, str] = {
    "bedrock": r"/model/.+/(?:invoke|converse)",
    "vertex": r"aiplatform\.googleapis\.com|:(?:streamR|r)awPredict$",
    "azure": r"\.azure\.com[:/]",
    "openrouter": r"openrouter\.ai/",
}


class Route(NamedTuple):
    url: str
    model: str
    """Empty unless the path names the model."""
    platform: Platform
    wire_formats: tuple[WireFormatName, ...]
    """The formats that a body on this route can have. Empty if the route is not for an LLM, or the URL is unknown."""


@lru_cache(maxsize=1024)
def parse_route(url: str) -> Route:
    url = url.rstrip("/")
    model = _MODEL.search(url)
    platform = next((name for name, pattern in _PLATFORMS.items() if re.search(pattern, url)), None)
    wire_formats = tuple(name for name, pattern in _ROUTES.items() if re.search(pattern, url))
    return Route(url, unquote(model[1] or model[2]) if model else "", platform or "direct", wire_formats)


def is_llm_route(path: str) -> bool:
    return bool(parse_route(path).wire_formats)
