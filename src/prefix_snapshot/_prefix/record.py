"""What the store holds of one test: its conversations, which name prefixes and turns by their hashes."""

from collections.abc import Iterable
from typing import NamedTuple

UNCACHED = "uncached"
"""Stands where a prefix's hash would."""


class Messages(NamedTuple):
    lead_in: str | None = None
    breakpoints: tuple[str, ...] = ()
    """The first request's, after the lead-in: the blocks from there to the request's end, and the TTL."""
    opening: tuple[str, ...] = ()
    turns: tuple[str, ...] = ()
    """Hashes of the own turns: those in the first request, and those that later requests add."""
    cached: bool = False
    """Whether any request caches messages."""


class Conversation(NamedTuple):
    prefixes: tuple[str, ...]
    """Each static prefix, in the order of first use."""
    requests: int
    messages: Messages | None
    """None under the scope `static`."""

    @property
    def hashes(self) -> tuple[str, ...]:
        return (*self.prefixes, self.messages.lead_in) if self.messages and self.messages.lead_in else self.prefixes


Record = tuple[Conversation, ...]


_NO_MESSAGES = Messages()


def condense_record(conversations: Iterable[Conversation]) -> Record:
    """In a fixed order, and without those that are only the start of another."""
    kept: list[Conversation] = []
    for conversation in sorted(set(conversations), key=_order):
        if kept and covers(conversation, kept[-1]):
            kept.pop()
        kept.append(conversation)
    return tuple(kept)


def covers(longer: Conversation, shorter: Conversation) -> bool:
    many, few = messages_of(longer), messages_of(shorter)
    alike = (start_of(longer), longer.prefixes, many.cached) == (start_of(shorter), shorter.prefixes, few.cached)
    return alike and many.turns[: len(few.turns)] == few.turns


def start_of(conversation: Conversation) -> object:
    messages = conversation.messages
    return conversation.prefixes[0], messages and (messages.lead_in, messages.breakpoints, messages.opening)


def _order(conversation: Conversation) -> tuple[object, ...]:
    """Puts a conversation right before one that covers it."""
    lead_in, breakpoints, opening, turns, cached = messages_of(conversation)
    return opening, breakpoints, cached, conversation.prefixes, lead_in or "", turns, conversation.requests


def messages_of(conversation: Conversation) -> Messages:
    return conversation.messages or _NO_MESSAGES
