"""Tells what arrived while a test ran, from a model or a tool, from what the test itself wrote."""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from prefix_snapshot._prefix.lead_in import LONG_TEXT
from prefix_snapshot._prefix.recipe import BlockPart, make_part
from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._replay.history import STORED_HISTORY
from prefix_snapshot._replay.request import SimulatedRequest

_QUOTABLE_LENGTH = 20


class ReplyRecogniser:
    def __init__(self, earlier: Iterable[SimulatedRequest]) -> None:
        self._quotable: set[str] = set()
        self._questions: defaultdict[int, set[int]] = defaultdict(set)
        """By a reply's fingerprint: the fingerprints of the last blocks of the requests that got this reply."""
        self._verdicts: dict[bytes, Block | BlockPart | None] = {}
        for simulated in earlier:
            self.add_reply(simulated)

    def add_reply(self, simulated: SimulatedRequest) -> None:
        for text, fingerprint in zip(simulated.reply.texts(), simulated.reply.fingerprints(), strict=True):
            self.add_text(text)
            self._questions[fingerprint].update(block.fingerprint for block in simulated.prompt.blocks[-1:])

    def add_text(self, text: str) -> None:
        """Remember a reply's text.

        Each field of a JSON reply counts too: one agent's tool argument is the next one's question.
        """
        texts = [text]
        if text.startswith("{"):
            with suppress(ValueError, RecursionError):
                texts += [value for value in json.loads(text).values() if isinstance(value, str)]
        self._quotable.update(text.strip() for text in texts if len(text.strip()) >= _QUOTABLE_LENGTH)

    def own_part(self, block: Block, request: list[Block]) -> Block | BlockPart | None:
        """Return what the test itself wrote of a block, or None if the block arrived during the test.

        The first verdict on a block stands, so an example does not turn into a reply when a model repeats it.
        """
        if block.digest not in self._verdicts:
            self._verdicts[block.digest] = self._classify(block, request)
        own = self._verdicts[block.digest]
        if isinstance(own, BlockPart):
            return own._replace(markers=block.markers)
        return None if own is None else block

    def _classify(self, block: Block, request: list[Block]) -> Block | BlockPart | None:
        questions = self._questions.get(block.fingerprint)
        if block.text == STORED_HISTORY or (questions and any(other.fingerprint in questions for other in request)):
            return None
        quoted = [text for text in self._quotable if text in block.text]
        if not quoted:
            return block
        if not (block.role == "user" and block.kind == "text"):
            return None
        # The short stretches between quotes may hold replies that are too short to be recognised.
        stretches = [block.text]
        for text in sorted(quoted, key=lambda text: (-len(text), text)):
            stretches = [piece for stretch in stretches for piece in stretch.split(text)]
        documents = [stretch.strip() for stretch in stretches if len(stretch.strip()) >= LONG_TEXT]
        return make_part(block, "\n<reply>\n".join(documents)) if documents else None
