"""Finds the earlier request whose history a request carries on."""

from array import array
from collections import Counter, defaultdict
from difflib import SequenceMatcher
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from prefix_snapshot._cache.step import Step
from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.prompt import DIGEST_SIZE
from prefix_snapshot._text import common_length

# How many earlier requests are tried from each source of candidates. It keeps long traces linear.
_CANDIDATES = 16
_ALIKE = 0.8
_DISTINCTIVE_LENGTH = 20
_fingerprint = attrgetter("fingerprint")


class _History(NamedTuple):
    step: Step
    blocks: list[Block]
    """The message blocks, without thinking."""
    fingerprints: "array[int]"
    final_turn: int
    """Where the blocks after the last assistant block begin."""

    def key(self, length: int) -> int:
        return xxh3_64_intdigest(memoryview(self.fingerprints)[:length])


class Linker:
    def __init__(self) -> None:
        self._histories: list[_History] = []
        self._by_whole: defaultdict[int, list[_History]] = defaultdict(list)
        self._by_last_block: dict[int, _History] = {}

    def link(self, step: Step) -> None:
        """Set the step's parent, unless the server's own history did, and offer it to later steps."""
        blocks = step.prompt.blocks[step.prompt.messages_start :]
        if "thinking" in step.prompt.traits:
            blocks = [block for block in blocks if block.fingerprint]
        if not blocks:
            return
        final_turn = next((end for end in range(len(blocks), 0, -1) if blocks[end - 1].role == "assistant"), 0)
        history = _History(step, blocks, array("Q", map(_fingerprint, blocks)), final_turn)
        if final_turn and step.parent is None and not step.prompt.continues:
            step.parent = self._direct_parent(history) or self._likely_parent(history)
        self._histories.append(history)
        self._by_whole[history.key(len(blocks))].append(history)
        self._by_last_block[blocks[-1].fingerprint] = history

    def _direct_parent(self, new: _History) -> Step | None:
        """An earlier request that is exactly this one without its last assistant turn and what follows."""
        turn_start = new.final_turn
        while turn_start and new.blocks[turn_start - 1].role == "assistant":
            turn_start -= 1
        equals = self._by_whole.get(new.key(turn_start), [])[-_CANDIDATES:]
        if len(equals) <= 1:
            return equals[0].step if equals else None
        present = set(new.fingerprints[turn_start:])
        return max(equals, key=lambda old: (_reply_in(old, present) is True, *_closeness(old, new))).step

    def _likely_parent(self, new: _History) -> Step | None:
        present = set(new.fingerprints)
        ending_here = islice(filter(None, map(self._by_last_block.get, reversed(new.fingerprints))), _CANDIDATES)
        candidates = {old.step.number: old for old in (*self._histories[-_CANDIDATES:], *ending_here)}
        best: tuple[tuple[float, ...], Step] | None = None
        for number in sorted(candidates, reverse=True):
            old = candidates[number]
            if best and len(old.blocks) < best[0][0]:
                continue
            matched = sum(map(present.__contains__, old.fingerprints))
            held = _reply_in(old, present)
            rank = (matched - (len(old.blocks) - matched) / 2, held is True, *_closeness(old, new))
            if (best is None or rank > best[0]) and _carries_on(old, new, matched, held):
                best = rank, old.step
        return best[1] if best else None


def _reply_in(old: _History, present: set[int]) -> bool | None:
    """None if the reply was not seen."""
    said = old.step.reply.fingerprints()
    return not present.isdisjoint(said) if said else None


def _closeness(old: _History, new: _History) -> tuple[bool, int, bool, int]:
    """Among equals the one that gives no break wins, so that a doubt never becomes a finding."""
    before, after = old.step.prompt, new.step.prompt
    shared = common_length(before.digests, after.digests) // DIGEST_SIZE
    return before.model == after.model, shared, before.settings == after.settings, old.step.number


def _carries_on(old: _History, new: _History, matched: int, held: bool | None) -> bool:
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


def _new_replies(old: _History, new: _History) -> list[int]:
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
