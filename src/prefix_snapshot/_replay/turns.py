"""Whether one request's messages carry on another's."""

from array import array
from collections import Counter
from difflib import SequenceMatcher

from xxhash import xxh3_64_intdigest

from prefix_snapshot._providers.prompt import DIGEST_SIZE
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._text import common_prefix_length

TRIED = 16
"""How many of one conversation's requests are tried, and how many of a request's blocks lead to a candidate."""
_ALIKE = 0.8
_DISTINCTIVE_LENGTH = 20


class Turns:
    """A request's message blocks, without thinking."""

    __slots__ = ("blocks", "final_turn", "fingerprints", "last_reply", "prompt", "step")

    def __init__(self, request: SimulatedRequest) -> None:
        self.step = request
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
        """Where that reply begins."""

    def key(self, length: int, seed: int = 0) -> int:
        return xxh3_64_intdigest(self.fingerprints[:length], seed)


def best_of_equals(equals: list[SimulatedRequest], new: Turns) -> SimulatedRequest:
    """Takes requests that are all exactly the new one without its last reply and what follows."""
    present = set(new.fingerprints[new.last_reply :])
    return max(equals, key=lambda old: (_reply_in(old, present) is True, *_closeness(old, new)))


def likeliest(candidates: list[Turns], new: Turns) -> SimulatedRequest | None:
    present = set(new.fingerprints)
    best: tuple[tuple[float, ...], SimulatedRequest] | None = None
    for old in sorted(candidates, key=lambda old: old.step.number, reverse=True):
        if best and len(old.blocks) < best[0][0]:
            continue
        matched = sum(map(present.__contains__, old.fingerprints))
        held = _reply_in(old.step, present)
        rank = (matched - (len(old.blocks) - matched) / 2, held is True, *_closeness(old.step, new))
        if (best is None or rank > best[0]) and _carries_on(old, new, matched, held):
            best = rank, old.step
    return best[1] if best else None


def _reply_in(old: SimulatedRequest, present: set[int]) -> bool | None:
    """None if the reply was not seen."""
    said = old.reply.fingerprints()
    return not present.isdisjoint(said) if said else None


def _closeness(old: SimulatedRequest, new: Turns) -> tuple[bool, int, bool, int]:
    """Among equals the one that gives no break wins, so that a doubt never becomes a finding."""
    before, after = old.prompt, new.prompt
    shared = common_prefix_length(before.digests, after.digests) // DIGEST_SIZE
    return before.model == after.model, shared, before.settings == after.settings, old.number


def _carries_on(old: Turns, new: Turns, matched: int, held: bool | None) -> bool:
    answered = new.fingerprints[: new.final_turn]
    if old.final_turn == len(old.blocks):
        return len(old.blocks) < len(new.blocks) and matched == len(old.blocks)
    asked_before = set(old.fingerprints[: old.final_turn])
    questions = [block for block in old.blocks[old.final_turn :] if block.fingerprint not in asked_before]
    half_reappears = 2 * matched >= len(old.blocks)
    if any(block.fingerprint in answered for block in questions):
        return half_reappears or (old.fingerprints[-1] in answered and held is not False)
    # What it asked last is not here as it was sent. So the new request needs a reply that the old one lacks.
    news = _new_replies(old, new)
    if not news:
        return old.fingerprints == new.fingerprints[: len(old.blocks)] and len(old.blocks) < new.final_turn
    # A short reply, such as a label, may as well be a further few-shot example.
    quoted = held and any(len(new.blocks[index].text) >= _DISTINCTIVE_LENGTH for index in news)
    if half_reappears and (quoted or not questions or any(block.kind == "result" for block in questions)):
        return True
    reworded = any(
        _alike(question.text, block.text)
        for question in questions[-4:]
        for index in (news[0], news[-1])
        for block in new.blocks[max(index - 2, 0) : index]
        if block.role == "user"
    )
    return reworded and (half_reappears or not old.final_turn)


def _new_replies(old: Turns, new: Turns) -> list[int]:
    """Counts repeats, since a mock gives the same reply again and again."""
    known = Counter(old.fingerprints[: old.final_turn])
    indexes = []
    for index, block in enumerate(new.blocks):
        if block.role == "assistant":
            known[block.fingerprint] -= 1
            if known[block.fingerprint] < 0:
                indexes.append(index)
    return indexes


def _alike(first: str, second: str) -> bool:
    shorter, longer = sorted((first.strip(), second.strip()), key=len)
    if len(shorter) >= 12 and shorter in longer:
        return True
    if len(shorter) < _ALIKE * len(longer) / 2:
        return False
    return SequenceMatcher(None, shorter[:2000].split(), longer[:2000].split(), autojunk=False).ratio() >= _ALIKE
