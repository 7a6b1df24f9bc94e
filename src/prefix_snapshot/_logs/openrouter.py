"""Reads a row of OpenRouter's activity export. It has neither a conversation nor a count of written tokens."""

from prefix_snapshot._core.call_terms import CallTerms
from prefix_snapshot._core.exchange import Exchange, Json
from prefix_snapshot._logs.skipped import NO_TOKENS
from prefix_snapshot._logs.times import parse_time
from prefix_snapshot._logs.token_counts import read_usage
from prefix_snapshot._logs.trace import build_usage_exchange

KEYS: tuple[str, ...] = ("model_permaslug",)
_TERMS = CallTerms(seller="openrouter")


def split_calls(record: Json) -> list[Json] | None:
    return [record] if "tokens_prompt" in record else None


def read_call(row: Json) -> Exchange:
    usage = read_usage({name: row.get(name) for name in ("tokens_prompt", "tokens_cached")})
    exchange = build_usage_exchange(row["model_permaslug"], usage, NO_TOKENS)
    exchange.time, exchange.terms = parse_time(row.get("created_at"), "created_at"), _TERMS
    exchange.reply_id = str(row.get("generation_id") or "") or None
    # Each host behind OpenRouter has a cache of its own.
    exchange.partition = str(row.get("provider_name") or "")
    exchange.conversation = repr([row.get(name) for name in ("api_key_name", "app_name", "user")])
    exchange.is_conversation_guessed = True
    return exchange
