"""Reads what the responses of all wire formats say alike: the model, the tier, the long writes and a miss's reason."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from prefix_snapshot._core.call_terms import NO_TERMS, CallTerms
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._providers.json_values import as_object
from prefix_snapshot._providers.reply import Reply, token_count

_NOTHING: Json = {}
_share_terms = lru_cache(maxsize=1024)(CallTerms)


def complete_reply(reply: Reply, exchange: Exchange, body: Json, documents: Sequence[Json]) -> Reply:
    """Add the terms to a reply. The log's own take precedence, then the response's, and then the request's."""
    model, tier, speed = "", body.get("service_tier"), body.get("speed")
    # A stream says these things in its first event or in its last ones.
    for document in documents if len(documents) < 4 else (documents[0], *documents[-2:]):
        response = as_object(document.get("message") or document.get("response") or document)
        usage = as_object(response.get("usage") or _NOTHING)
        model = response.get("model") or response.get("modelVersion") or model
        tier = response.get("service_tier") or usage.get("service_tier") or tier
        speed = usage.get("speed") or speed
        if "cache_creation" in usage or "input_tokens_details" in usage or "prompt_tokens_details" in usage:
            reply.long_write = read_long_write(usage) if reply.long_write is None else reply.long_write
        if "diagnostics" in response or "prompt_cache_diagnostics" in response:
            reply.miss_reason = _read_miss_reason(response) or reply.miss_reason
    logged = exchange.terms
    reply.terms = _share_terms(_as_name(model), "", exchange.url, _as_name(tier), _as_name(speed))
    if logged is not NO_TERMS:
        reply.terms = _share_terms(*(own or other for own, other in zip(logged, reply.terms, strict=True)))
    if exchange.usage and (exchange.usage.has_cache_counts or not reply.usage):
        reply.usage, reply.reports_cache_reads, long_write = exchange.usage
        reply.long_write = reply.long_write if long_write is None else long_write
    reply.id = exchange.reply_id or reply.id
    return reply


def read_long_write(usage: Json) -> int | None:
    """Return the tokens written for the longer lifetime, as Anthropic, OpenAI or LiteLLM splits them off."""
    if isinstance(split := usage.get("cache_creation"), dict):
        return token_count(split.get("ephemeral_1h_input_tokens"))
    details = as_object(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    for split in details.values():
        for name in ("ephemeral_1h_input_tokens", "ttl_12h_tokens") if isinstance(split, dict) else ():
            if name in split:
                return token_count(split[name])
    return None


def _read_miss_reason(response: Json) -> str:
    claude = as_object(as_object(response.get("diagnostics")).get("cache_miss_reason")).get("type")
    return _as_name(claude or as_object(response.get("prompt_cache_diagnostics")).get("reason"))


def _as_name(value: Any) -> str:
    return value if type(value) is str else ""
