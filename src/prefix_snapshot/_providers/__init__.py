"""Wire formats. Each module reads its requests into a `Prompt` and its responses into a `Reply`."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Protocol

from msgspec import Struct

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._providers import anthropic, chat, converse, gemini, interactions, nova, responses
from prefix_snapshot._providers.decoding import SharingDecoder
from prefix_snapshot._providers.gateways import spelled_out
from prefix_snapshot._providers.policy import approximated
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.provider_quirks import as_served
from prefix_snapshot._providers.reply import Reply
from prefix_snapshot._providers.route import Route, parse_route


class WireFormat(Protocol):
    __name__: str
    ROUTE: re.Pattern[str]

    def recognises(self, body: Json) -> bool:
        """Whether a body that came without a URL is of this format."""

    def read_model(self, body: Json, route: Route) -> str: ...

    def read(self, body: Json, route: Route, betas: str) -> Prompt | None:
        """None if the body is not an LLM request."""

    def read_reply(self, documents: Sequence[Json]) -> Reply: ...


# For a body without a URL, the first that recognises it reads it.
_FORMATS: tuple[WireFormat, ...] = (gemini, nova, converse, anthropic, chat, interactions, responses)


class UnreadableRequest(Exception):
    """A request went to an LLM route, but its body cannot be read."""


class ParsedExchange(Struct, gc=False):
    """An exchange whose wire format is known. The model and the reply can be read without parsing a prompt."""

    _exchange: Exchange
    _route: Route
    _body: Json
    _format: WireFormat | None

    @property
    def model(self) -> str:
        """The model that the URL or the body names. It is empty for a batch, whose prompts each name their own."""
        return (self._format or chat).read_model(self._body, self._route)

    def read_reply(self, documents: Sequence[Json]) -> Reply:
        """Return the reply in the response's documents. A usage or id that the log kept apart takes precedence."""
        exchange = self._exchange
        reply = (self._format or chat).read_reply(documents)
        if exchange.usage:
            reply.usage, reply.reports_cache_reads = exchange.usage, True
        reply.id = exchange.reply_id or reply.id
        return reply

    def read_prompts(self) -> list[Prompt]:
        """Return one prompt, several for a batch, or none if the body holds no prompt. Raises `UnreadableRequest`."""
        body, wire_format = self._body, self._format
        if wire_format is None:
            return []
        try:
            bodies = anthropic.batch_entries(body) if "requests" in body and wire_format is anthropic else [body]
            return [prompt for each in bodies if (prompt := _prompt(wire_format, each, self._route, self._exchange))]
        except (RecursionError, ValueError) as error:
            _raise_if_llm_request(self._exchange, error)
            return []


@lru_cache(maxsize=256)
def _formats_at(path: str) -> tuple[WireFormat, ...]:
    """All of them if the path is not known."""
    return tuple(each for each in _FORMATS if not path or each.ROUTE.search(path))


def is_llm_route(path: str) -> bool:
    return bool(path := path.rstrip("/")) and bool(_formats_at(path))


def _format_of(body: Json, route: Route) -> WireFormat | None:
    candidates = _formats_at(route.url)
    if not route.url:
        return next((candidate for candidate in candidates if candidate.recognises(body)), None)
    if not (route.model and anthropic in candidates):
        return candidates[0] if candidates else None
    # Bedrock and Vertex take each model's own body on one route.
    if route.model == "count-tokens":
        return None
    if "claude" in route.model or "anthropic_version" in body:
        return anthropic
    if "nova" in route.model or "schemaVersion" in body or "inferenceConfig" in body:
        return nova
    return anthropic if "system" in body else chat


class RequestParser:
    """Parses requests, and remembers their recent tools and messages."""

    def __init__(self) -> None:
        self._decoder = SharingDecoder()

    def read(self, exchange: Exchange) -> ParsedExchange:
        route = parse_route(url := exchange.url.rstrip("/"))
        try:
            body = exchange.body if isinstance(exchange.body, dict) else self._decoder.decode(exchange.body)
            if not isinstance(body, dict):
                raise ValueError
            if exchange.approximate and "messages" in body and "model" not in body and "/model/" not in url:
                body = {**body, "model": ""}
            return ParsedExchange(exchange, route, body, _format_of(body, route))
        except (RecursionError, ValueError) as error:
            _raise_if_llm_request(exchange, error)
            return ParsedExchange(exchange, route, {}, None)


def _raise_if_llm_request(exchange: Exchange, error: Exception) -> None:
    if isinstance(error, RecursionError):
        raise UnreadableRequest("its body is nested too deeply") from None
    # Chat and mail services have a /messages route too, and take forms there.
    url = exchange.url.rstrip("/")
    names_model = isinstance(exchange.body, dict) or b'"model"' in bytes(exchange.body)
    if url and _formats_at(url) and (names_model or _is_distinct(url)):
        raise UnreadableRequest("its body is not a JSON object in UTF-8") from None


def _prompt(wire_format: WireFormat, body: Json, route: Route, exchange: Exchange) -> Prompt | None:
    body = spelled_out(body)
    if (prompt := wire_format.read(body, route, exchange.betas)) is None:
        return None
    prompt.wire_format, prompt.platform = wire_format.__name__, prompt.platform or route.platform
    prompt = as_served(prompt, body, route)
    if exchange.approximate:
        prompt.approximate, prompt.policy = True, approximated(prompt.policy)
    return prompt


def _is_distinct(url: str) -> bool:
    return url.endswith("/v1/messages") or not url.endswith(("/messages", "/responses", "/invoke", "/interactions"))


def parse_prompts(exchange: Exchange) -> list[Prompt]:
    return RequestParser().read(exchange).read_prompts()
