"""Makes one call of the spans that a framework, an instrumentation and the SDK itself each gave it."""

from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator

from prefix_snapshot._core.call_terms import CallTerms
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._logs.reading import LogEntry
from prefix_snapshot._logs.skipped import SECOND_SPAN, SkippedInput

_HELD_SPANS, _HELD_SECONDS = 128, 300
"""The spans of one call end together, so they are written close to each other."""
_REMEMBERED_SPANS = 10_000

_Seen = OrderedDict[tuple[str, str | None], tuple[Exchange | None, float, int]]
"""By response, span and parent: the call while it is held, its start, and how much of its prompt it has."""


def merge_spans(entries: Iterable[LogEntry], skipped: SkippedInput) -> Iterator[LogEntry]:
    """Yield the entries in their order, without the second spans."""
    held: deque[LogEntry] = deque()
    by_key: _Seen = OrderedDict()
    for entry in entries:
        exchange = entry.exchange
        if not exchange.span:
            if held:
                yield from _release(held, by_key, 0)
            yield entry
            continue
        first = _find_first_span(exchange, by_key)
        if first is None:
            held.append(entry)
        else:
            skipped.skipped[SECOND_SPAN] += 1
        kept = exchange if first is None else first[0] and _complete(first[0], exchange)
        for key in _list_keys(exchange):
            by_key[key] = kept, exchange.time or 0, max(_rank_prompt(exchange), first[2] if first else 0)
        while len(by_key) > 3 * _REMEMBERED_SPANS:
            by_key.popitem(last=False)
        is_stale = held and (exchange.time or 0) - (held[0].exchange.time or 0) > _HELD_SECONDS
        yield from _release(held, by_key, min(len(held) - bool(is_stale), _HELD_SPANS))
    yield from held


def _list_keys(exchange: Exchange) -> list[tuple[str, str | None]]:
    assert exchange.span
    return [("reply", exchange.reply_id), ("span", exchange.span[0]), ("parent", exchange.span[1])]


def _find_first_span(exchange: Exchange, seen: _Seen) -> tuple[Exchange | None, float, int] | None:
    """Mocks reuse response ids. So two spans with one id are one call only if they hold different shares of it."""
    assert exchange.span
    own_id, parent_id = exchange.span
    same_reply = seen.get(("reply", exchange.reply_id)) if exchange.reply_id else None
    is_close = same_reply and abs(same_reply[1] - (exchange.time or 0)) <= _HELD_SECONDS
    if same_reply and is_close and same_reply[2] != _rank_prompt(exchange):
        return same_reply
    related = seen.get(("span", parent_id)) or seen.get(("parent", own_id))
    return related if related and ("span", own_id) not in seen else None


def _release(held: deque[LogEntry], seen: _Seen, kept: int) -> Iterator[LogEntry]:
    while len(held) > kept:
        entry = held.popleft()
        for key in _list_keys(entry.exchange):
            if key in seen:
                seen[key] = None, *seen[key][1:]
        yield entry


def _rank_prompt(exchange: Exchange) -> int:
    return 0 if exchange.model is not None else 1 if exchange.approximate else 2


def _complete(first: Exchange, second: Exchange) -> Exchange:
    """Give the first span the fuller prompt and the fuller usage of the two."""
    if _rank_prompt(second) > _rank_prompt(first):
        first.url, first.body, first.response = second.url, second.body, second.response
        first.model, first.approximate, first.conversation = None, second.approximate, ""
    usages = [usage for usage in (first.usage, second.usage) if usage]
    first.usage = max(
        usages,
        key=lambda usage: (usage.long_write is not None, usage.has_cache_counts, usage.tokens.write),
        default=None,
    )
    first.terms = CallTerms(*(own or other for own, other in zip(first.terms, second.terms, strict=True)))
    first.duration = second.duration if first.duration is None else first.duration
    if str(first.reply_id).startswith("span "):
        first.reply_id = second.reply_id
    return first
