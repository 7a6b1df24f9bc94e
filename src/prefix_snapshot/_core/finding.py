"""What a rule reports."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.call_terms import PriceQuery

Severity = Literal["error", "warning"]


class Excerpt(NamedTuple):
    """A short window on the first differing character."""

    before: str | None
    after: str | None
    """A side is None if it has no such block. Invisible characters are already escaped."""


class Location(NamedTuple):
    file: str
    """Relative to pytest's root directory, with forward slashes."""
    line: int
    holds_text: bool
    """True if the changed text is on that line; False if the line only made the call."""


class Edit(NamedTuple):
    """One of the things that changed in a prefix."""

    what: str
    """Such as `tool added`, or a place in a block. Holds no prompt text."""
    names: str = ""
    """The names of the tools that the edit concerns."""
    diff: tuple[str, ...] = ()
    """Lines that start with `- `, `+ ` or two blanks. They are cut to a readable size, and escaped."""
    cause: str | None = None
    location: Location | None = None
    key: str = ""
    """Equal for the same edit in any prefix or tool, and at any line."""
    needles: tuple[str, ...] = ()
    """Texts to search the project's files for, best first, to find the edit's location."""
    inserted: str = ""
    """The words that the edit added. Like the needles, they are searched for, and cleared before any report."""
    members: tuple[str, ...] = ()
    """For an edited tool, the key of each member of its schema that changed. Cleared like the needles."""


@dataclass(slots=True, frozen=True)
class Finding:
    """Only `excerpt`, `edits` and `needles` hold prompt text."""

    rule: str
    severity: Severity
    message: str
    source: str = ""
    """A node id or a trace's path. Empty for a finding about the whole run."""
    request: int | None = None
    """Counts from 1 within the source."""
    path: str | None = None
    line: int | None = None
    column: int | None = None
    """Line and column, from 1, of the first differing character within the block at `path`."""
    excerpt: Excerpt | None = None
    cause: str | None = None
    """clock, id, path, machine, order, whitespace, line-ends, unicode or truncation."""
    fix: str = ""
    provider: str | None = None
    model: str | None = None
    kept: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()
    """Which of tools, system and messages are still read from the cache, and which are not. A tier can be in both."""
    estimated_tokens_kept: int = 0
    estimated_tokens_lost: int = 0
    estimated_dollars_lost: float | None = None
    extra_bill: Bill | None = field(default=None, compare=False, repr=False)
    """How the lost tokens change the request's bill, where that bill is known. The dollars are its price."""
    price_query: PriceQuery | None = field(default=None, compare=False, repr=False)
    """How the request is priced. Without it, the price is the model's usual one."""
    recurring: bool = False
    """Whether the loss is paid again and again: on every call, unless there is a `period`."""
    occurrences: int = 1
    """How many of the source's requests have this finding."""
    location: Location | None = None
    group: str = ""
    """Equal for findings with one cause, so that a report prints the details once. Holds no prompt text."""
    needles: tuple[str, ...] = ()
    """Text to look for in the project's files, best first. Cleared before a finding is reported."""
    period: str = ""
    """For a loss that is paid neither once nor on every call: once per day, hour, conversation and so on."""
    prefix: str | None = None
    """The name of the stored prefix that changed."""
    edits: tuple[Edit, ...] = ()
    """All that changed in that prefix. `path`, `line`, `column` and `excerpt` give only the first difference."""
