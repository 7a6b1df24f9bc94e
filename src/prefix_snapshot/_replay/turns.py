"""Decides whether one request's messages carry on an earlier request's."""

from array import array
from collections import Counter
from functools import lru_cache

from xxhash import xxh3_64_intdigest

from prefix_snapshot._providers.prompt import DIGEST_SIZE
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._text import common_prefix_length

MAX_CANDIDATES = 16
"""How many of one conversation's requests are tried, and how many of a request's blocks lead to a candidate."""
_MIN_SIMILARITY = 0.8
_DISTINCTIVE_LENGTH = 20
_COMPARED_LENGTH = 2000


class Turns:
    """A request's message blocks without its thinking, and a fingerprint for each of those blocks."""

    __slots__ = ("blocks", "final_turn", "fingerprints", "last_reply", "prompt", "request")

    def __init__(self, request: SimulatedRequest) -> None:
        self.request = request
        self.prompt = prompt = request.prompt
        blocks = prompt.blocks[prompt.messages_start :]
        if "thinking" in prompt.traits:
            blocks = [block for block in blocks if block.fingerprint]
        self.blocks = blocks
        self.fingerprints = array("Q", [block.fingerprint for block in blocks])
        end = len(blocks)
        while end and blocks[end - 1].role != "assistant":
            end -= 1
        self.final_turn = end
        """Where the blocks after the last reply begin."""
        while end and blocks[end - 1].role == "assistant":
            end -= 1
        self.last_reply = end
        """Where the last reply begins."""

    def key(self, length: int, seed: int = 0) -> int:
        return xxh3_64_intdigest(self.fingerprints[:length], seed)


def pick_among_equals(equals: list[SimulatedRequest], new: Turns) -> SimulatedRequest:
    """Pick the parent among requests whose messages are all the new request's up to its last reply."""
    present = set(new.fingerprints[new.last_reply :])
    return max(equals, key=lambda old: (_is_reply_present(old, present) is True, *_rank_closeness(old, new)))


def best_parent(candidates: list[Turns], new: Turns) -> SimulatedRequest | None:
    present = set(new.fingerprints)
    best: tuple[tuple[float, ...], SimulatedRequest] | None = None
    for old in sorted(candidates, key=lambda old: old.request.number, reverse=True):
        if best and len(old.blocks) < best[0][0]:
            continue
        matched = sum(map(present.__contains__, old.fingerprints))
        has_reply = _is_reply_present(old.request, present)
        rank = (matched - (len(old.blocks) - matched) / 2, has_reply is True, *_rank_closeness(old.request, new))
        if (best is None or rank > best[0]) and _carries_on(old, new, matched, has_reply):
            best = rank, old.request
    return best[1] if best else None


def _is_reply_present(old: SimulatedRequest, present: set[int]) -> bool | None:
    """Whether the reply to an earlier request is among some fingerprints. None if no reply was recorded."""
    reply_fingerprints = old.reply.fingerprints()
    return not present.isdisjoint(reply_fingerprints) if reply_fingerprints else None


def _rank_closeness(old: SimulatedRequest, new: Turns) -> tuple[bool, int, bool, int]:
    """Rank highest the candidate that gives no break, so that a doubt never becomes a finding."""
    before, after = old.prompt, new.prompt
    shared = common_prefix_length(before.digests, after.digests) // DIGEST_SIZE
    return before.model == after.model, shared, before.settings == after.settings, old.number


def _carries_on(old: Turns, new: Turns, matched: int, has_reply: bool | None) -> bool:
    answered = new.fingerprints[: new.final_turn]
    if old.final_turn == len(old.blocks):
        return len(old.blocks) < len(new.blocks) and matched == len(old.blocks)
    asked_before = set(old.fingerprints[: old.final_turn])
    questions = [block for block in old.blocks[old.final_turn :] if block.fingerprint not in asked_before]
    half_reappears = 2 * matched >= len(old.blocks)
    if any(block.fingerprint in answered for block in questions):
        return half_reappears or (old.fingerprints[-1] in answered and has_reply is not False)
    # The old request's last question is not in the new one as it was sent. So the new request needs a reply that the
    # old one lacks.
    new_replies = _find_new_replies(old, new)
    if not new_replies:
        return old.fingerprints == new.fingerprints[: len(old.blocks)] and len(old.blocks) < new.final_turn
    # A short reply, such as a label, may as well be a further few-shot example.
    quoted = has_reply and any(len(new.blocks[index].text) >= _DISTINCTIVE_LENGTH for index in new_replies)
    if half_reappears and (quoted or not questions or any(block.kind == "result" for block in questions)):
        return True
    reworded = any(
        _are_similar(question.text, block.text)
        for question in questions[-4:]
        for index in (new_replies[0], new_replies[-1])
        for block in new.blocks[max(index - 2, 0) : index]
        if block.role == "user"
    )
    return reworded and (half_reappears or not old.final_turn)


def _find_new_replies(old: Turns, new: Turns) -> list[int]:
    """Return the indexes of the replies that only the new request has. A mock repeats one reply, so repeats count."""
    known = Counter(old.fingerprints[: old.final_turn])
    indexes = []
    for index, block in enumerate(new.blocks):
        if block.role == "assistant":
            known[block.fingerprint] -= 1
            if known[block.fingerprint] < 0:
                indexes.append(index)
    return indexes


def _are_similar(first: str, second: str) -> bool:
    shorter, longer = sorted((first.strip(), second.strip()), key=len)
    if len(shorter) >= 12 and shorter in longer:
        return True
    if len(shorter) < _MIN_SIMILARITY * len(longer) / 2:
        return False
    return _measure_word_similarity(shorter[:_COMPARED_LENGTH], longer[:_COMPARED_LENGTH]) >= _MIN_SIMILARITY


@lru_cache(maxsize=256)
def _measure_word_similarity(first: str, second: str) -> float:
    """Return the share of two texts' words that lie in their longest common subsequence.

    One integer holds a whole row of the usual table (Hyyrö, 2004), so repetitive text takes no longer than any other.
    """
    first_words, second_words = first.split(), second.split()
    places: dict[str, int] = {}
    for index, word in enumerate(first_words):
        places[word] = places.get(word, 0) | 1 << index
    row = all_bits = (1 << len(first_words)) - 1
    for word_places in filter(None, map(places.get, second_words)):
        matches = row & word_places
        row = (row + matches) | (row - matches)
    common = len(first_words) - (row & all_bits).bit_count()
    return 2 * common / (len(first_words) + len(second_words)) if first_words or second_words else 1
