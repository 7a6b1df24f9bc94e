"""The store in memory. Here a record names a prefix by its hash; only the files use names."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from prefix_snapshot._cache.prefix import Prefix

# These stand where a prefix's hash would.
UNCACHED = "uncached"
CACHED_MESSAGES = "cached-messages"
UNREADABLE = "?"
"""Followed by the name of a prefix whose file is damaged or missing."""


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


class Change(NamedTuple):
    name: str
    old: str | None
    """None if it is not known, as after a merge conflict."""
    new: str | None
    """None if nothing took its place."""


class Declaration(NamedTuple):
    reason: str
    date: str
    changes: tuple[Change, ...]
    repeat: int = 1
    """Tells a change that is made again, on the same day and for the same reason, from a copy of its file."""


@dataclass(slots=True)
class Store:
    prefixes: dict[str, Prefix] = field(default_factory=dict)
    """By hash."""
    names: dict[str, str] = field(default_factory=dict)
    """The name for each hash."""
    tests: dict[str, Record] = field(default_factory=dict)
    """By node id."""
    declarations: dict[str, Declaration] = field(default_factory=dict)
    """By file name, without its suffix."""
    damaged: dict[str, str] = field(default_factory=dict)
    """What is wrong with each file that could not be read, by its path within the store."""

    def held(self) -> set[str]:
        """The hashes that some test refers to."""
        return hashes_of(conversation for record in self.tests.values() for conversation in record)


def hashes_of(conversations: Iterable[Conversation]) -> set[str]:
    return {digest for conversation in conversations for digest in conversation.hashes} - {UNCACHED}


def module_of(test: str) -> str:
    return test.partition("::")[0]


def function_of(test: str) -> str:
    module, separator, name = test.partition("::")
    return module + separator + name.partition("[")[0]
