"""Compares two sets of conversations. A live model decides how long one runs, so length alone is no difference."""

from collections import defaultdict
from collections.abc import Container, Iterable
from itertools import islice
from typing import NamedTuple

from prefix_snapshot._prefix.record import Conversation, Record, condense_record, covers, messages_of, start_of
from prefix_snapshot._store.pairing import PrefixPairing
from prefix_snapshot._store.records import hashes_of

_MAX_CANDIDATES = 32


class Mismatch(NamedTuple):
    """A recorded conversation and the observed one that took its place. Either may be missing."""

    recorded: Conversation | None
    observed: Conversation | None


def find_unmatched(
    recorded: Record, observed: Record, stored: Container[str]
) -> tuple[list[Conversation], list[Conversation]]:
    """Return the recorded conversations that the run lacks, and the run's conversations that the record lacks."""
    if recorded == observed:
        return [], []
    if any(conversation.messages is None for conversation in observed):
        recorded = condense_record(conversation._replace(messages=None) for conversation in recorded)
    gone, new = _list_without_partner(recorded, observed), _list_without_partner(observed, recorded)
    # An edit to a prefix that only a late turn uses would pass for one branch being shorter and another longer.
    absent, novel = hashes_of(recorded) - hashes_of(observed), hashes_of(observed) - hashes_of(recorded)
    if unknown := novel if absent else {digest for digest in novel if digest not in stored}:
        gone += [conversation for conversation in recorded if absent.intersection(conversation.hashes)]
        new += [conversation for conversation in observed if unknown.intersection(conversation.hashes)]
    return [*dict.fromkeys(gone)], [*dict.fromkeys(new)]


def pair_conversations(gone: list[Conversation], new: list[Conversation], pairing: PrefixPairing) -> list[Mismatch]:
    """Pair conversations whose prefixes succeed each other first, then those with the same opening, then any."""
    successors = pairing.find_successors(hashes_of(gone) - hashes_of(new), hashes_of(new) - hashes_of(gone))
    free = dict.fromkeys(gone)
    partners: dict[Conversation, Conversation] = {}
    for uses_prefixes, uses_opening in (True, True), (True, False), (False, True), (False, False):
        groups: defaultdict[object, list[Conversation]] = defaultdict(list)
        for old in free:
            first_prefix = successors.get(old.prefixes[0]) or old.prefixes[0]
            groups[uses_prefixes and first_prefix, uses_opening and messages_of(old).opening].append(old)
        for conversation in new:
            group = groups[
                uses_prefixes and conversation.prefixes[0], uses_opening and messages_of(conversation).opening
            ]
            if group and conversation not in partners:
                best = _find_closest(islice(group, _MAX_CANDIDATES), conversation, pairing)
                partners[conversation] = best
                group.remove(best)
                del free[best]
    return [*(Mismatch(partners.get(observed), observed) for observed in new), *(Mismatch(old, None) for old in free)]


def extend_record(recorded: Record, observed: Record) -> Record:
    """Return a stored record with whatever a longer run, which matches it, adds to it."""
    if _has_messages(recorded) != _has_messages(observed):
        return observed
    by_start = _group_by_start(recorded)
    longer = [new for new in observed if not any(covers(old, new) for old in by_start[start_of(new)])]
    return condense_record([*recorded, *longer])


def _list_without_partner(conversations: Record, others: Record) -> list[Conversation]:
    by_start, equal = _group_by_start(others), set(others)
    return [
        conversation
        for conversation in conversations
        if conversation not in equal
        and not any(_agree(conversation, other) for other in by_start[start_of(conversation)])
    ]


def _agree(first: Conversation, second: Conversation) -> bool:
    """Whether two conversations are the same as far as both go."""
    shorter, longer = sorted((first, second), key=lambda conversation: conversation.requests)
    few, many = messages_of(shorter), messages_of(longer)
    if any(one != other for one, other in zip(few.turns, many.turns, strict=False)):
        return False
    if shorter.requests == longer.requests:
        return shorter.prefixes == longer.prefixes and few.cached == many.cached
    return longer.prefixes[: len(shorter.prefixes)] == shorter.prefixes and many.cached >= few.cached


def _find_closest(candidates: Iterable[Conversation], new: Conversation, pairing: PrefixPairing) -> Conversation:
    def measure_closeness(old: Conversation) -> tuple[float, bool]:
        total = sum(map(pairing.measure_similarity, zip(old.hashes, new.hashes, strict=False)))
        return total / max(len(old.hashes), len(new.hashes)), messages_of(old).turns == messages_of(new).turns

    return max(candidates, key=measure_closeness)


def _group_by_start(record: Record) -> defaultdict[object, list[Conversation]]:
    groups = defaultdict(list)
    for conversation in record:
        groups[start_of(conversation)].append(conversation)
    return groups


def _has_messages(record: Record) -> bool:
    return any(conversation.messages for conversation in record)
