"""The store in memory. Here a record names a prefix by its hash; only the files use names."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._prefix.record import UNCACHED, Conversation, Record

# These two stand in the place of a prefix's hash, as `UNCACHED` does.
CACHED_MESSAGES = "cached-messages"
UNREADABLE = "?"
"""With a name appended, it stands for a prefix or a text whose file is damaged or missing."""


class Change(NamedTuple):
    name: str
    old: str | None
    """The old hash. None if it is not known, as after a merge conflict."""
    new: str | None
    """The new hash. None if no prefix took the old one's place."""


class Declaration(NamedTuple):
    reason: str
    date: str
    changes: tuple[Change, ...]
    repeat: int = 1
    """Above 1 if the same change was declared before, on the same day and for the same reason."""
    removed_lines: tuple[str, ...] = ()
    added_lines: tuple[str, ...] = ()
    """Digests of lines. They still describe the change once git has merged it with another."""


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
    """By file name: the hashes that one and the same request had before and after an upgrade."""
    text_names: dict[str, str] = field(default_factory=dict)
    """The name of each text's file, by the text's digest."""
    older_tests: set[str] = field(default_factory=set)
    """The tests whose record an earlier release made."""
    salvaged: dict[str, Prefix] = field(default_factory=dict)
    """What can still be read of prefixes with a damaged text. It only serves to find their successors."""

    def held(self) -> set[str]:
        """Return the hashes of the prefixes that some test refers to."""
        return hashes_of(conversation for record in self.tests.values() for conversation in record)


def hashes_of(conversations: Iterable[Conversation]) -> set[str]:
    return {digest for conversation in conversations for digest in conversation.hashes} - {UNCACHED}


def module_of(test: str) -> str:
    return test.partition("::")[0]


def function_of(test: str) -> str:
    module, separator, name = test.partition("::")
    return module + separator + name.partition("[")[0]
