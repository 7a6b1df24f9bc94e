"""Turns a test's requests into the record that the store would hold of them. Part of the hash recipe."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from prefix_snapshot._prefix.lead_in import cached_messages_end, find_templates, lead_in_end
from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._prefix.project_parts import find_template_part, list_dynamic_parts, list_example_parts
from prefix_snapshot._prefix.recipe import BlockPart, Recipe
from prefix_snapshot._prefix.record import UNCACHED, Conversation, Messages, condense_record
from prefix_snapshot._prefix.replies import ReplyRecogniser
from prefix_snapshot._prefix.static import Boundaries
from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.prompt import DIGEST_SIZE, Prompt
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._text import common_prefix_length


class BlockPosition(NamedTuple):
    request: SimulatedRequest
    block: int


class Observation:
    """A test's record, with the prefixes that it names. A conversation that branches counts once for each branch."""

    def __init__(
        self,
        simulated_requests: Sequence[SimulatedRequest],
        recipe: Recipe,
        with_messages: bool,
        fixture_requests: Iterable[SimulatedRequest] = (),
        boundaries: Boundaries | None = None,
    ) -> None:
        self.requests = simulated_requests
        self.prefixes: dict[str, Prefix] = {}
        self.places: dict[str, BlockPosition] = {}
        """Where each prefix and each own turn was first sent, by its hash."""
        self.hashes_in_order: list[str] = []
        """Every prefix and turn as it was met. Another recipe gives the same list for these requests, hash for hash."""
        self._recipe, self._boundaries = recipe, boundaries or Boundaries()
        self._replies = ReplyRecogniser(fixture_requests)
        exact = [simulated for simulated in simulated_requests if not simulated.prompt.approximate]
        self._templates = (
            find_templates(simulated for simulated in exact if simulated.parent is None) if with_messages else {}
        )
        for simulated in exact if with_messages else ():
            is_open = simulated.parent is None and simulated not in self._templates
            if is_open and (template := find_template_part(simulated, recipe)):
                self._templates[simulated] = template
        self.first_requests: dict[Conversation, SimulatedRequest] = {}
        so_far: dict[SimulatedRequest, tuple[Conversation, SimulatedRequest]] = {}
        for simulated in simulated_requests:
            if simulated.prompt.approximate:
                self._add_approximate(simulated, with_messages)
                continue
            if simulated.parent is None or simulated.parent not in so_far:
                messages = self._record_opening(simulated) if with_messages else None
                so_far[simulated] = Conversation(self._add_static_prefix((), simulated), 1, messages), simulated
            else:
                (prefixes, requests, messages), first = so_far[simulated.parent]
                messages = messages and self._add_turns(messages, simulated.parent, simulated)
                so_far[simulated] = (
                    Conversation(self._add_static_prefix(prefixes, simulated), requests + 1, messages),
                    first,
                )
            if with_messages and simulated is not simulated_requests[-1]:
                self._replies.add_reply(simulated)
        parents = {simulated.parent for simulated in exact}
        self.first_requests.update(so_far[simulated] for simulated in reversed(exact) if simulated not in parents)
        self.record = condense_record(self.first_requests)
        self.unstored = [
            simulated
            for simulated in exact
            if with_messages and not (simulated.parent or simulated in parents or simulated in self._templates)
        ]
        """The requests without a parent or a child whose final message is in no record."""

    def _add_approximate(self, simulated: SimulatedRequest, with_messages: bool) -> None:
        """Record only the static prefix and the product's own examples, since nothing shows what else is cached."""
        prefix = self._recipe.static(simulated)
        examples = list_example_parts(simulated, self._recipe) if with_messages else []
        if prefix and (prefix.blocks or examples):
            prefixes = self._add_static_prefix((), simulated)
            lead_in = self._add_lead_in(simulated, examples, simulated.prompt.messages_start) if examples else None
            conversation = Conversation(prefixes, 1, Messages(lead_in) if with_messages else None)
            self.first_requests.setdefault(conversation, simulated)
        self._replies.add_reply(simulated)

    def _add_lead_in(self, simulated: SimulatedRequest, parts: Sequence[Block | BlockPart], start: int) -> str:
        prefix = self._recipe.lead_in(simulated.prompt, parts, start)
        self.prefixes[prefix.hash] = prefix
        self.hashes_in_order.append(prefix.hash)
        self.places.setdefault(prefix.hash, BlockPosition(simulated, start))
        return prefix.hash

    def _add_static_prefix(self, earlier: tuple[str, ...], simulated: SimulatedRequest) -> tuple[str, ...]:
        prefix = self._recipe.static(simulated)
        digest = prefix.hash if prefix else UNCACHED
        self.hashes_in_order.append(digest)
        if digest in earlier:
            return earlier
        # Only the first request's markers count, since they roll forward.
        if prefix and any(other != UNCACHED and self.prefixes[other].content == prefix.content for other in earlier):
            return earlier
        if prefix:
            self.prefixes[digest] = prefix
        self.places.setdefault(digest, BlockPosition(simulated, 0))
        return (*earlier, digest)

    def _record_opening(self, simulated: SimulatedRequest) -> Messages:
        prompt, blocks = simulated.prompt, simulated.prompt.blocks
        start = end = prompt.messages_start
        own = {index: self._replies.own_part(blocks[index], blocks) for index in range(start, len(blocks))}
        arrived = [index for index, part in own.items() if part is None]
        lead_in = None
        if not arrived or arrived[0] >= lead_in_end(simulated):
            parts, end = self._collect_lead_in(simulated, own)
            if parts:
                dynamic = list_dynamic_parts(simulated, self._recipe, self._boundaries)
                lead_in = self._add_lead_in(simulated, [*dynamic, *parts], start - len(dynamic))
        # If the request replays a model's reply, the test does not decide how many blocks it has either.
        replayed = any(blocks[index].role == "assistant" for index in arrived)
        opening = tuple(
            self._digest_turn(simulated, index, part)
            for index in range(end, cached_messages_end(simulated))
            if (part := own[index]) and not (replayed and _is_generated(prompt, index))
        )
        marks = [
            f"{'automatic' if not explicit else 'any' if replayed else len(blocks) - position} {ttl}"
            for position, ttl, explicit in simulated.breakpoints
            if position > end and ttl
        ]
        return Messages(lead_in, tuple(dict.fromkeys(marks)), opening, (), simulated.cached_end > start)

    def _collect_lead_in(
        self, simulated: SimulatedRequest, own: dict[int, Block | BlockPart | None]
    ) -> tuple[list[Block | BlockPart], int]:
        """Return the lead-in's parts, and the position after its last whole block."""
        start, end = simulated.prompt.messages_start, lead_in_end(simulated)
        parts = [part for index in range(start, end) if (part := own[index])]
        if (
            simulated in self._templates
            and end == simulated.prompt.last_message_start
            and own[end] is simulated.prompt.blocks[end]
        ):
            parts.append(self._templates[simulated])
        return parts, end

    def _add_turns(self, messages: Messages, parent: SimulatedRequest, simulated: SimulatedRequest) -> Messages:
        old, new = parent.prompt, simulated.prompt
        histories = (prompt.digests_between(prompt.messages_start, len(prompt.blocks)) for prompt in (old, new))
        known = min(common_prefix_length(*histories) // DIGEST_SIZE, cached_messages_end(parent) - old.messages_start)
        turns, end = messages.turns, cached_messages_end(simulated)
        for index in range(new.messages_start + known, len(new.blocks)):
            if _is_generated(new, index):
                self._replies.add_text(new.blocks[index].text)
            elif index < end and (part := self._replies.own_part(new.blocks[index], new.blocks)):
                turn = self._digest_turn(simulated, index, part)
                turns += () if turn in turns or turn in messages.opening else (turn,)
        return messages._replace(turns=turns, cached=messages.cached or simulated.cached_end > new.messages_start)

    def _digest_turn(self, simulated: SimulatedRequest, index: int, part: Block | BlockPart) -> str:
        digest = self._recipe.turn(part)
        self.hashes_in_order.append(digest)
        self.places.setdefault(digest, BlockPosition(simulated, index))
        return digest


def _is_generated(prompt: Prompt, index: int) -> bool:
    return prompt.blocks[index].role == "assistant" or prompt.blocks[index].kind == "result"
