"""Tells what arrived while a test ran, from a model or a tool, from what the test itself wrote."""

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from prefix_snapshot._cache.history import STORED_HISTORY
from prefix_snapshot._cache.step import Step
from prefix_snapshot._providers.blocks import Block

_QUOTABLE_LENGTH = 20


class Replies:
    def __init__(self, earlier: Iterable[Step] = ()) -> None:
        self._quotable: set[str] = set()
        self._questions: defaultdict[int, set[int]] = defaultdict(set)
        """For a reply's fingerprint, those of the last blocks of the requests that got it."""
        self._verdicts: dict[bytes, bool] = {}
        for step in earlier:
            self.add_reply(step)

    def add_reply(self, step: Step) -> None:
        for text, fingerprint in zip(step.reply.texts(), step.reply.fingerprints(), strict=True):
            self.add_text(text)
            self._questions[fingerprint].update(block.fingerprint for block in step.prompt.blocks[-1:])

    def add_text(self, text: str) -> None:
        """The fields of structured output count too: one agent's tool argument is the next one's question."""
        texts = [text]
        if text.startswith("{"):
            with suppress(ValueError, RecursionError):
                texts += [value for value in json.loads(text).values() if isinstance(value, str)]
        self._quotable.update(text.strip() for text in texts if len(text.strip()) >= _QUOTABLE_LENGTH)

    def hold(self, block: Block, request: list[Block]) -> bool:
        """The first verdict on a block stands, so an example does not turn into a reply when a model repeats it."""
        if block.digest not in self._verdicts:
            questions = self._questions.get(block.fingerprint)
            self._verdicts[block.digest] = (
                block.text == STORED_HISTORY
                or bool(questions and any(earlier.fingerprint in questions for earlier in request))
                or any(text in block.text for text in self._quotable)
            )
        return self._verdicts[block.digest]
