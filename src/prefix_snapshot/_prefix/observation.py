"""Turns a test's requests into the record that the store would hold of them. Part of the hash recipe."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from prefix_snapshot._cache.step import Step
from prefix_snapshot._prefix.lead_in import cached_messages_end, opening_end, templates
from prefix_snapshot._prefix.recipe import Part, Prefix, Recipe
from prefix_snapshot._prefix.record import UNCACHED, Conversation, Messages, condensed
from prefix_snapshot._prefix.replies import Replies
from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.prompt import DIGEST_SIZE, Prompt
from prefix_snapshot._text import common_length


class Place(NamedTuple):
    step: Step
    block: int


class Observation:
    """A conversation that branches gives one record for each branch."""

    def __init__(self, steps: Sequence[Step], recipe: Recipe, whole: bool, fixture_steps: Iterable[Step] = ()) -> None:
        self.steps = steps
        self.prefixes: dict[str, Prefix] = {}
        self.places: dict[str, Place] = {}
        """Where each prefix and each own turn was first sent, by its hash."""
        self._recipe = recipe
        self._replies = Replies(fixture_steps)
        exact = [step for step in steps if not step.prompt.approximate]
        self._templates = templates(step for step in exact if step.parent is None) if whole else {}
        self.first_steps: dict[Conversation, Step] = {}
        so_far: dict[Step, tuple[Conversation, Step]] = {}
        for step in steps:
            if step.prompt.approximate:
                self._add_approximate(step, whole)
                continue
            if step.parent is None or step.parent not in so_far:
                messages = self._opening(step) if whole else None
                so_far[step] = Conversation(self._with_static((), step), 1, messages), step
            else:
                (prefixes, requests, messages), first = so_far[step.parent]
                messages = messages and self._with_turns(messages, step.parent, step)
                so_far[step] = Conversation(self._with_static(prefixes, step), requests + 1, messages), first
            if whole and step is not steps[-1]:
                self._replies.add_reply(step)
        parents = {step.parent for step in exact}
        self.first_steps.update(so_far[step] for step in reversed(exact) if step not in parents)
        self.record = condensed(self.first_steps)
        self.unstored = [
            step for step in exact if whole and not (step.parent or step in parents or step in self._templates)
        ]
        """The lone requests whose final message is in no record."""

    def _add_approximate(self, step: Step, whole: bool) -> None:
        """Its static prefix alone, since above the wire messages often hold facts of the machine."""
        prefix = self._recipe.static(step)
        if prefix and prefix.blocks:
            conversation = Conversation(self._with_static((), step), 1, Messages() if whole else None)
            self.first_steps.setdefault(conversation, step)
        self._replies.add_reply(step)

    def _with_static(self, earlier: tuple[str, ...], step: Step) -> tuple[str, ...]:
        prefix = self._recipe.static(step)
        digest = prefix.hash if prefix else UNCACHED
        if digest in earlier:
            return earlier
        # Only the first request's markers count, since they roll forward.
        if prefix and any(other != UNCACHED and self.prefixes[other].content == prefix.content for other in earlier):
            return earlier
        if prefix:
            self.prefixes[digest] = prefix
        self.places.setdefault(digest, Place(step, 0))
        return (*earlier, digest)

    def _opening(self, step: Step) -> Messages:
        prompt, blocks = step.prompt, step.prompt.blocks
        start = end = prompt.messages_start
        own = {index: self._replies.own_part(blocks[index], blocks) for index in range(start, len(blocks))}
        arrived = [index for index, part in own.items() if part is None]
        lead_in = None
        if not arrived or arrived[0] >= opening_end(step):
            parts, end = self._lead_in(step, own)
            if parts:
                prefix = self._recipe.lead_in(prompt, parts)
                lead_in = prefix.hash
                self.prefixes[lead_in] = prefix
                self.places.setdefault(lead_in, Place(step, start))
        # With a model's reply in the request, the number of its blocks is not the test's doing either.
        replayed = any(blocks[index].role == "assistant" for index in arrived)
        opening = tuple(
            self._turn(step, index, part)
            for index in range(end, cached_messages_end(step))
            if (part := own[index]) and not (replayed and _is_generated(prompt, index))
        )
        marks = [
            f"{'automatic' if not explicit else 'any' if replayed else len(blocks) - position} {ttl}"
            for position, ttl, explicit in step.breakpoints
            if position > end and ttl
        ]
        return Messages(lead_in, tuple(dict.fromkeys(marks)), opening, (), step.cached_end > start)

    def _lead_in(self, step: Step, own: dict[int, Block | Part | None]) -> tuple[list[Block | Part], int]:
        """Its parts, and the position after its last whole block."""
        start, end = step.prompt.messages_start, opening_end(step)
        parts = [part for index in range(start, end) if (part := own[index])]
        if step in self._templates and end == step.prompt.final_start and own[end] is step.prompt.blocks[end]:
            parts.append(self._templates[step])
        return [*map(self._recipe.steadied, parts)], end

    def _with_turns(self, messages: Messages, parent: Step, step: Step) -> Messages:
        old, new = parent.prompt, step.prompt
        histories = (prompt.digests_between(prompt.messages_start, len(prompt.blocks)) for prompt in (old, new))
        known = min(common_length(*histories) // DIGEST_SIZE, cached_messages_end(parent) - old.messages_start)
        turns, end = messages.turns, cached_messages_end(step)
        for index in range(new.messages_start + known, len(new.blocks)):
            if _is_generated(new, index):
                self._replies.add_text(new.blocks[index].text)
            elif index < end and (part := self._replies.own_part(new.blocks[index], new.blocks)):
                turn = self._turn(step, index, part)
                turns += () if turn in turns or turn in messages.opening else (turn,)
        return messages._replace(turns=turns, cached=messages.cached or step.cached_end > new.messages_start)

    def _turn(self, step: Step, index: int, part: Block | Part) -> str:
        digest = self._recipe.turn(part)
        self.places.setdefault(digest, Place(step, index))
        return digest


def _is_generated(prompt: Prompt, index: int) -> bool:
    return prompt.blocks[index].role == "assistant" or prompt.blocks[index].kind == "result"
