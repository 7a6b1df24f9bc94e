"""What the store holds of one test: its conversations, which name prefixes and turns by their hashes."""

from collections.abc import Iterable
from typing import NamedTuple

UNCACHED = "uncached"
"""Stands in the place of a prefix's hash, for a request that caches nothing."""


class Messages(NamedTuple):
    lead_in: str | None = None
    breakpoints: tuple[str, ...] = ()
    """The first request's breakpoints after the lead-in. Each is its distance from the end in blocks, and its TTL."""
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
    """Return the conversations in a fixed order, without those that are only the start of another."""
    kept: list[Conversation] = []
    for conversation in sorted(set(conversations), key=_sort_key):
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


def _sort_key(conversation: Conversation) -> tuple[object, ...]:
    """Sort a conversation right before a longer one that covers it."""
    lead_in, breakpoints, opening, turns, cached = messages_of(conversation)
    return opening, breakpoints, cached, conversation.prefixes, lead_in or "", turns, conversation.requests


def messages_of(conversation: Conversation) -> Messages:
    return conversation.messages or _NO_MESSAGES
