"""Compares two sets of conversations. A live model decides how long one runs, so length alone is no difference."""

from collections import defaultdict
from collections.abc import Callable, Container
from itertools import islice
from typing import NamedTuple

from prefix_snapshot._prefix.record import Conversation, Record, condense_record, covers, messages_of, start_of
from prefix_snapshot._store.records import hashes_of

_CANDIDATES = 32


class Mismatch(NamedTuple):
    recorded: Conversation | None
    observed: Conversation | None


def mismatches(
    recorded: Record, observed: Record, stored: Container[str], likeness: Callable[[str, str], float]
) -> list[Mismatch]:
    if recorded == observed:
        return []
    if any(conversation.messages is None for conversation in observed):
        recorded = condense_record(conversation._replace(messages=None) for conversation in recorded)
    gone, new = _unmatched(recorded, observed), _unmatched(observed, recorded)
    # An edit to a prefix that only a late turn uses would pass for one branch shorter and another longer.
    absent, novel = hashes_of(recorded) - hashes_of(observed), hashes_of(observed) - hashes_of(recorded)
    unknown = novel if absent else {digest for digest in novel if digest not in stored}
    if unknown:
        gone |= dict.fromkeys(each for each in recorded if absent.intersection(each.hashes))
        new |= dict.fromkeys(each for each in observed if unknown.intersection(each.hashes))
    by_opening = defaultdict(list)
    for conversation in gone:
        by_opening[messages_of(conversation).opening].append(conversation)
    found = []
    for conversation in new:
        same_opening = by_opening[messages_of(conversation).opening]
        candidates = same_opening[:_CANDIDATES] or list(islice(gone, _CANDIDATES))
        best = max(candidates, key=lambda old: _closeness(old, conversation, likeness), default=None)
        if best:
            del gone[best]
            by_opening[messages_of(best).opening].remove(best)
        found.append(Mismatch(best, conversation))
    return found + [Mismatch(conversation, None) for conversation in gone]


def extended(recorded: Record, observed: Record) -> Record:
    """For records that match: the stored one, with whatever a longer run adds to it."""
    if _has_messages(recorded) != _has_messages(observed):
        return observed
    by_start = _by_start(recorded)
    longer = [each for each in observed if not any(covers(old, each) for old in by_start[start_of(each)])]
    return condense_record([*recorded, *longer])


def _unmatched(conversations: Record, others: Record) -> dict[Conversation, None]:
    by_start, equal = _by_start(others), set(others)
    return dict.fromkeys(
        each
        for each in conversations
        if each not in equal and not any(_agree(each, other) for other in by_start[start_of(each)])
    )


def _agree(first: Conversation, second: Conversation) -> bool:
    shorter, longer = sorted((first, second), key=lambda conversation: conversation.requests)
    few, many = messages_of(shorter), messages_of(longer)
    if any(one != other for one, other in zip(few.turns, many.turns, strict=False)):
        return False
    if shorter.requests == longer.requests:
        return shorter.prefixes == longer.prefixes and few.cached == many.cached
    return longer.prefixes[: len(shorter.prefixes)] == shorter.prefixes and many.cached >= few.cached


def _closeness(old: Conversation, new: Conversation, likeness: Callable[[str, str], float]) -> tuple[float, bool]:
    scores = list(map(likeness, old.hashes, new.hashes))
    return sum(scores) / max(len(old.hashes), len(new.hashes)), messages_of(old).turns == messages_of(new).turns


def _by_start(record: Record) -> defaultdict[object, list[Conversation]]:
    groups = defaultdict(list)
    for conversation in record:
        groups[start_of(conversation)].append(conversation)
    return groups


def _has_messages(record: Record) -> bool:
    return any(conversation.messages for conversation in record)
