"""Picks the wire format of an exchange, and reads its model, its reply and its prompts with that format's module."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._providers import anthropic, chat, converse, gemini, interactions, nova, responses
from prefix_snapshot._providers.call_terms import complete_reply
from prefix_snapshot._providers.decoding import SharingDecoder
from prefix_snapshot._providers.gateways import expand_shorthands
from prefix_snapshot._providers.json_values import as_object
from prefix_snapshot._providers.models import UNKNOWN_AUTOMATIC, policy_for
from prefix_snapshot._providers.policy import approximate_policy
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.provider_quirks import apply_provider_rules
from prefix_snapshot._providers.reply import Reply
from prefix_snapshot._providers.routes import Route, WireFormatName, parse_route


class WireFormat(Protocol):
    def recognises(self, body: Json) -> bool:
        """Whether a body that came without a URL is of this format."""

    def read_model(self, body: Json, route: Route) -> str: ...

    def read_prompt(self, body: Json, route: Route, betas: str) -> Prompt | None:
        """Return None if the body is not an LLM request."""

    def read_reply(self, documents: Sequence[Json]) -> Reply: ...


# A body without a URL is read by the first format that recognises it.
_WIRE_FORMATS: dict[WireFormatName, WireFormat] = {
    "gemini": gemini,
    "nova": nova,
    "converse": converse,
    "anthropic": anthropic,
    "chat": chat,
    "interactions": interactions,
    "responses": responses,
}


class UnreadableRequest(Exception):
    """A request went to an LLM route, but its body cannot be read."""


class ParsedExchange(Struct, gc=False):
    """An exchange whose wire format is known. The model and the reply can be read without parsing a prompt."""

    _exchange: Exchange
    _route: Route
    _body: Json
    _format_name: WireFormatName | None

    @property
    def model(self) -> str:
        """The model that the URL or the body names. It is empty for a batch, whose prompts each name their own."""
        return _WIRE_FORMATS[self._format_name or "chat"].read_model(self._body, self._route)

    def read_reply(self, documents: Sequence[Json]) -> Reply:
        reply = _WIRE_FORMATS[self._format_name or "chat"].read_reply(documents)
        return complete_reply(reply, self._exchange, self._body, documents)

    def read_prompts_as_served(self, reply: Reply) -> list[Prompt]:
        """A request to a deployment or a profile gets the cache rules of the model that its response names."""
        served = reply.terms.served_model
        if not served or _is_known(self.model) or not _is_known(served):
            return self.read_prompts()
        route = self._route._replace(model=served) if self._route.model else self._route
        body = self._body if route.model else self._body | {"model": served}
        prompts = ParsedExchange(self._exchange, route, body, self._format_name).read_prompts()
        for prompt in prompts:
            # Tests store the name that they sent.
            prompt.model = self.model
        return prompts

    def read_prompts(self) -> list[Prompt]:
        """Return one prompt, several for a batch, or none if the body holds no prompt. Raises `UnreadableRequest`."""
        if (format_name := self._format_name) is None:
            return []
        is_batch = "requests" in self._body and format_name == "anthropic"
        prompts = []
        try:
            for body in anthropic.split_batch(self._body) if is_batch else [self._body]:
                if prompt := self._read_prompt(format_name, expand_shorthands(body)):
                    prompts.append(prompt)
        except (RecursionError, ValueError) as error:
            _raise_if_llm_request(self._exchange, self._route, error)
            return []
        return prompts

    def _read_prompt(self, format_name: WireFormatName, body: Json) -> Prompt | None:
        if (prompt := _WIRE_FORMATS[format_name].read_prompt(body, self._route, self._exchange.betas)) is None:
            return None
        prompt.wire_format, prompt.platform = format_name, prompt.platform or self._route.platform
        prompt = apply_provider_rules(prompt, body, self._route)
        key = body.get("prompt_cache_key") or body.get("user")
        key = key or ("metadata" in body and as_object(body["metadata"]).get("user_id"))
        prompt.edits_its_context = (
            "context_management" in body or "web_search_options" in body or body.get("truncation") == "auto"
        )
        prompt.routing_key = str(key or "")
        prompt.has_affinity_header = self._exchange.has_affinity_header
        prompt.is_routed_by_user = bool(key) and not body.get("prompt_cache_key")
        if self._exchange.approximate:
            prompt.approximate, prompt.policy = True, approximate_policy(prompt.policy)
        return prompt


class RequestParser:
    """Parses requests, and remembers their recent tools and messages so that it parses each of them once."""

    def __init__(self) -> None:
        self._decoder = SharingDecoder()

    def read(self, exchange: Exchange) -> ParsedExchange:
        route = parse_route(exchange.url)
        try:
            body = exchange.body if isinstance(exchange.body, dict) else self._decoder.decode(exchange.body)
            if not isinstance(body, dict):
                raise ValueError
            if exchange.approximate and "messages" in body and "model" not in body and "/model/" not in route.url:
                body = {**body, "model": ""}
            return ParsedExchange(exchange, route, body, _choose_format(body, route))
        except (RecursionError, ValueError) as error:
            _raise_if_llm_request(exchange, route, error)
            return ParsedExchange(exchange, route, {}, None)


def parse_prompts(exchange: Exchange) -> list[Prompt]:
    return RequestParser().read(exchange).read_prompts()


def _is_known(model: str) -> bool:
    return policy_for(model, UNKNOWN_AUTOMATIC) is not UNKNOWN_AUTOMATIC


def _choose_format(body: Json, route: Route) -> WireFormatName | None:
    if not route.url:
        return next((name for name, wire_format in _WIRE_FORMATS.items() if wire_format.recognises(body)), None)
    if not (route.model and "anthropic" in route.wire_formats):
        return route.wire_formats[0] if route.wire_formats else None
    # Bedrock and Vertex take each model's own body on one route.
    if route.model == "count-tokens":
        return None
    if "claude" in route.model or "anthropic_version" in body:
        return "anthropic"
    if "nova" in route.model or "schemaVersion" in body or "inferenceConfig" in body:
        return "nova"
    return "anthropic" if "system" in body else "chat"


def _raise_if_llm_request(exchange: Exchange, route: Route, error: Exception) -> None:
    if isinstance(error, RecursionError):
        raise UnreadableRequest("its body is nested too deeply") from None
    # Chat and mail services have routes such as /messages too, and take forms there.
    is_common_route = route.url.endswith(("/messages", "/responses", "/invoke", "/interactions"))
    names_model = isinstance(exchange.body, dict) or b'"model"' in bytes(exchange.body)
    if route.wire_formats and (names_model or not is_common_route or route.url.endswith("/v1/messages")):
        raise UnreadableRequest("its body is not a JSON object in UTF-8") from None
