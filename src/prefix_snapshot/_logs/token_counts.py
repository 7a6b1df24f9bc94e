"""Reads a usage by the usual names of its counts, whichever provider, SDK or logger spelled them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Json
from prefix_snapshot._core.usage import LoggedUsage, Usage
from prefix_snapshot._providers.reply import token_count

# Names are compared without their case and separators.
_NAMES = {
    "prompt": "prompttokens prompttokencount tokensprompt totalinputtokens",
    "input": "inputtokens inputtokencount tokensinput tokensin input",
    "uncached": "uncachedinputtokens uncachedtokens nocachetokens uncached",
    "separate read": "cachereadinputtokens cachereadinputtokencount",
    "read": "cachedtokens cachedinputtokens tokenscached cachedcontenttokencount promptcachehittokens "
    "totalcachedtokens cachereadtokens cacheread inputcacheread inputcachedtokens cachedprompttokens cached read",
    "separate write": "cachecreationinputtokens cachewriteinputtokencount",
    "write": "cachewritetokens cachewriteinputtokens cachecreationtokens cachewrite cachecreation inputcachecreation "
    "inputcachewrite write",
    "long write": "ephemeral1hinputtokens ttl12htokens",
    "output": "outputtokens completiontokens tokenscompletion candidatestokencount output",
    "total": "totaltokens totaltokencount total",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}
_INPUT_KINDS = ("prompt", "input", "uncached")
_ONLY_WITHIN_USAGE = frozenset({"input", "output", "total", "cached", "uncached", "read", "write"})
"""Among a row's own fields, these mean other things too."""


@lru_cache(maxsize=4096)
def simplify_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


@lru_cache(maxsize=4096)
def classify_count(name: str, is_in_usage: bool = False) -> str | None:
    """Return which count a field holds. A flattened name, such as `usage.prompt_tokens`, goes by its last part."""
    simple = simplify_name(name.rpartition(".")[2])
    simple = simple if simple in _KINDS else simple.removeprefix("usage")
    is_usable = is_in_usage or simple not in _ONLY_WITHIN_USAGE or "usage" in name.lower()
    return _KINDS.get(simple) if is_usable else None


def is_input_count(name: str, is_in_usage: bool = False) -> bool:
    return classify_count(name, is_in_usage) in _INPUT_KINDS


def read_usage(fields: Json, *, is_in_usage: bool = True, omits_zeros: bool = False) -> LoggedUsage | None:
    """Return None if there is no input count above zero. With `omits_zeros`, a missing cache count is a zero."""
    counts: dict[str, int] = {}
    for kind, count in _list_counts(fields, is_in_usage, 2):
        counts[kind] = max(count, counts.get(kind, 0))
    if counts.keys().isdisjoint((*_INPUT_KINDS, "separate read", "separate write")):
        return None
    read = max(counts.get("read", 0), counts.get("separate read", 0))
    write = max(counts.get("write", 0), counts.get("separate write", 0))
    usage = Usage(read, write, _count_uncached(counts, read + write))
    has_cache_counts = omits_zeros or not counts.keys().isdisjoint(("read", "write", "separate read", "separate write"))
    return LoggedUsage(usage, has_cache_counts, counts.get("long write")) if usage.total else None


def _list_counts(fields: Json, is_in_usage: bool, depth: int) -> Iterator[tuple[str, int]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            # The details of the output have names such as `cached_tokens` too.
            if depth and is_in_usage and not simplify_name(name).startswith(("output", "completion", "cost")):
                nested = _list_counts(value, True, depth - 1)
                yield from (
                    (kind, count) for kind, count in nested if kind not in ("prompt", "input", "total", "output")
                )
        elif value is not None and (kind := classify_count(name, is_in_usage)):
            yield kind, _parse_count(name, value)


def _count_uncached(counts: dict[str, int], cached: int) -> int:
    """Anthropic and Bedrock count the cached tokens apart from the input. Most others include them."""
    if "uncached" in counts:
        return counts["uncached"]
    given = counts.get("prompt", counts.get("input", 0))
    if given < cached:
        return given
    if "prompt" in counts:
        return given - cached
    if "total" in counts and "output" in counts:
        return given if counts["total"] >= given + cached + counts["output"] else given - cached
    return given if "separate read" in counts or "separate write" in counts else given - cached


def _parse_count(name: str, value: Any) -> int:
    if type(value) is int and 0 <= value < 2**53:
        return value
    number = re.sub(r"\.0*$", "", value.strip()) or "0" if isinstance(value, str) else value
    if not (count := token_count(number)) and number not in (0, "0"):
        raise InputError(f'"{name}" is not a number of tokens: {value!r:.40}')
    return count
