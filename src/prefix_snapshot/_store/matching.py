"""Compares two sets of conversations. A live model decides how long one runs, so length alone is no difference."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from itertools import islice
from typing import NamedTuple

from prefix_snapshot._store.records import Conversation, Messages, Record, hashes_of

_CANDIDATES = 32
_NO_MESSAGES = Messages()


class Mismatch(NamedTuple):
    recorded: Conversation | None
    observed: Conversation | None


def condensed(conversations: Iterable[Conversation]) -> Record:
    """In a fixed order, and without those that are only the start of another."""
    kept: list[Conversation] = []
    for conversation in sorted(set(conversations), key=_order):
        if kept and _covers(conversation, kept[-1]):
            kept.pop()
        kept.append(conversation)
    return tuple(kept)


def mismatches(
    recorded: Record, observed: Record, stored: Container[str], likeness: Callable[[str, str], float]
) -> list[Mismatch]:
    if recorded == observed:
        return []
    if any(conversation.messages is None for conversation in observed):
        recorded = condensed(conversation._replace(messages=None) for conversation in recorded)
    gone, new = _unmatched(recorded, observed), _unmatched(observed, recorded)
    # An edit to a prefix that only a late turn uses would pass for one branch shorter and another longer.
    absent, novel = hashes_of(recorded) - hashes_of(observed), hashes_of(observed) - hashes_of(recorded)
    unknown = novel if absent else {digest for digest in novel if digest not in stored}
    if unknown:
        gone |= dict.fromkeys(each for each in recorded if absent.intersection(each.hashes))
        new |= dict.fromkeys(each for each in observed if unknown.intersection(each.hashes))
    by_opening = defaultdict(list)
    for conversation in gone:
        by_opening[_messages(conversation).opening].append(conversation)
    found = []
    for conversation in new:
        same_opening = by_opening[_messages(conversation).opening]
        candidates = same_opening[:_CANDIDATES] or list(islice(gone, _CANDIDATES))
        best = max(candidates, key=lambda old: _closeness(old, conversation, likeness), default=None)
        if best:
            del gone[best]
            by_opening[_messages(best).opening].remove(best)
        found.append(Mismatch(best, conversation))
    return found + [Mismatch(conversation, None) for conversation in gone]


def extended(recorded: Record, observed: Record) -> Record:
    """For records that match: the stored one, with whatever a longer run adds to it."""
    if _has_messages(recorded) != _has_messages(observed):
        return observed
    by_start = _by_start(recorded)
    longer = [each for each in observed if not any(_covers(old, each) for old in by_start[_start(each)])]
    return condensed([*recorded, *longer])


def _unmatched(conversations: Record, others: Record) -> dict[Conversation, None]:
    by_start, equal = _by_start(others), set(others)
    return dict.fromkeys(
        each
        for each in conversations
        if each not in equal and not any(_agree(each, other) for other in by_start[_start(each)])
    )


def _agree(first: Conversation, second: Conversation) -> bool:
    shorter, longer = sorted((first, second), key=lambda conversation: conversation.requests)
    few, many = _messages(shorter), _messages(longer)
    if any(one != other for one, other in zip(few.turns, many.turns, strict=False)):
        return False
    if shorter.requests == longer.requests:
        return shorter.prefixes == longer.prefixes and few.cached == many.cached
    return longer.prefixes[: len(shorter.prefixes)] == shorter.prefixes and many.cached >= few.cached


def _covers(longer: Conversation, shorter: Conversation) -> bool:
    many, few = _messages(longer), _messages(shorter)
    alike = (_start(longer), longer.prefixes, many.cached) == (_start(shorter), shorter.prefixes, few.cached)
    return alike and many.turns[: len(few.turns)] == few.turns


def _closeness(old: Conversation, new: Conversation, likeness: Callable[[str, str], float]) -> tuple[float, bool]:
    scores = list(map(likeness, old.hashes, new.hashes))
    return sum(scores) / max(len(old.hashes), len(new.hashes)), _messages(old).turns == _messages(new).turns


def _by_start(record: Record) -> defaultdict[object, list[Conversation]]:
    groups = defaultdict(list)
    for conversation in record:
        groups[_start(conversation)].append(conversation)
    return groups


def _start(conversation: Conversation) -> object:
    messages = conversation.messages
    return conversation.prefixes[0], messages and (messages.lead_in, messages.breakpoints, messages.opening)


def _order(conversation: Conversation) -> tuple[object, ...]:
    """Puts a conversation right before one that covers it."""
    lead_in, breakpoints, opening, turns, cached = _messages(conversation)
    return opening, breakpoints, cached, conversation.prefixes, lead_in or "", turns, conversation.requests


def _messages(conversation: Conversation) -> Messages:
    return conversation.messages or _NO_MESSAGES


def _has_messages(record: Record) -> bool:
    return any(conversation.messages for conversation in record)
