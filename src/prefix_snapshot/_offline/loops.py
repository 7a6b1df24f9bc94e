"""Tells an agent that loops on the stand-in's fixed answers from a test that holds a long conversation."""

from collections import defaultdict
from dataclasses import dataclass
from math import inf

from prefix_snapshot._replay.request import SimulatedRequest

_MOST_ROUNDS = 25
_MOST_TURNS = 200
_MOST_ROUNDS_IF_LONG_LIVED = 1000


class EndlessLoop(Exception):
    pass


@dataclass
class _LoopCounts:
    turns: int = 0
    rounds: int = 0
    last_message: int | None = None
    last_time: float = 0


class Loops:
    def __init__(self, *, is_long_lived: bool) -> None:
        self._most_rounds = _MOST_ROUNDS_IF_LONG_LIVED if is_long_lived else _MOST_ROUNDS
        self._most_turns = inf if is_long_lived else _MOST_TURNS
        self._conversations: defaultdict[int, _LoopCounts] = defaultdict(_LoopCounts)

    def rounds(self, request: SimulatedRequest) -> int:
        """Return how often in a row a fixed answer was followed only by a tool's result, or by the same reminder
        again.
        """
        conversation, blocks = self._conversations[request.conversation], request.prompt.blocks
        last_message = blocks[-1].fingerprint if blocks else None
        has_grown = request.parent is not None and len(blocks) > len(request.parent.prompt.blocks)
        if has_grown and conversation.turns:
            has_result = any(block.kind == "result" for block in blocks[request.prompt.last_message_start :])
            is_looping = has_result or last_message == conversation.last_message
            conversation.rounds = conversation.rounds + 1 if is_looping else 0
        conversation.turns += has_grown or not conversation.turns
        conversation.last_message, conversation.last_time = last_message, request.timing.start
        if conversation.rounds >= self._most_rounds or conversation.turns > self._most_turns:
            raise EndlessLoop(f"{conversation.turns - 1} fixed answers have not ended this agent's loop")
        return conversation.rounds

    def forget(self, before: float) -> None:
        for number in [number for number, counts in self._conversations.items() if counts.last_time < before]:
            del self._conversations[number]
