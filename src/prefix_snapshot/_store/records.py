"""The store in memory. Here a record names a prefix by its hash; only the files use names."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from prefix_snapshot._prefix.recipe import Prefix
from prefix_snapshot._prefix.record import UNCACHED, Conversation, Record

# These stand where a prefix's hash would, like `UNCACHED`.
CACHED_MESSAGES = "cached-messages"
UNREADABLE = "?"
"""Followed by the name of a prefix whose file is damaged or missing."""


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
    migrations: dict[str, tuple[Change, ...]] = field(default_factory=dict)
    """By file name: the hashes that one and the same request has in format 1 and in format 2."""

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
