"""Tells a deploy from conversations that each change their static prefix for reasons of their own."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from prefix_snapshot._audit.losses import Losses
from prefix_snapshot._logs.ordering import LogPosition
from prefix_snapshot._prefix.prefix import Prefix
from prefix_snapshot._text.live_values import CLOCK
from prefix_snapshot._text.similarity import estimate_similarity

_NEARLY_EQUAL = 0.6
"""A conversation that moves to a less similar prefix was handed to another agent."""


class PrefixLifespan(Protocol):
    last: LogPosition
    conversations_opened: int


@dataclass(slots=True)
class PrefixChange:
    """A run of conversations that went from one static prefix to another, each within a horizon of the one before."""

    old: Prefix
    new: Prefix
    first: LogPosition
    latest: list[LogPosition]
    """The last two requests that made the change."""
    old_used: LogPosition | None
    """The last use of the old prefix, as of the latest request that made the change."""
    is_shared: bool
    """Whether more than one conversation made the change."""
    losses: defaultdict[str, Losses] = field(default_factory=lambda: defaultdict(Losses))
    """By the cause that the losses have if the change is no deploy."""

    def extend(self, later: "PrefixChange") -> None:
        self.latest, self.old_used = (self.latest + later.latest)[-2:], later.old_used
        self.is_shared |= later.is_shared
        for cause, losses in later.losses.items():
            self.losses[cause].merge(losses)


class PrefixChanges:
    def __init__(self, horizon: float) -> None:
        self._horizon = horizon
        self._by_hashes: dict[tuple[str, str], list[PrefixChange]] = {}

    def __iter__(self) -> Iterator[PrefixChange]:
        return (change for changes in self._by_hashes.values() for change in changes)

    def add(self, change: PrefixChange) -> None:
        """Add a change. Changes must be added in order of time."""
        changes = self._by_hashes.setdefault((change.old.hash, change.new.hash), [])
        if changes and change.first.time - changes[-1].latest[-1].time <= self._horizon:
            changes[-1].extend(change)
        else:
            changes.append(change)

    def list_hashes(self) -> set[str]:
        return {digest for hashes in self._by_hashes for digest in hashes}

    def pop_isolated(self, start: float, end: float) -> list[PrefixChange]:
        """Remove and return the changes of a single conversation that no request outside a span of time can extend."""
        isolated = []
        for hashes, changes in [*self._by_hashes.items()]:
            last = changes[-1]
            if (
                not last.is_shared
                and start + self._horizon < last.first.time <= last.latest[-1].time < end - self._horizon
            ):
                isolated.append(changes.pop())
            if not changes:
                del self._by_hashes[hashes]
        return isolated

    def split_off_deploys(self, uses: Mapping[str, PrefixLifespan]) -> tuple[list[PrefixChange], list[PrefixChange]]:
        """Return the changes that were deploys, and the other changes."""
        changes = sorted(self, key=lambda change: change.first)
        deploys = {id(change): change for change in changes if self._is_deploy(change, uses)}
        # While a deploy rolls out, a conversation can also be handed back to the old version.
        for deploy in [*deploys.values()]:
            for change in self._by_hashes.get((deploy.new.hash, deploy.old.hash), ()):
                if deploy.first < change.latest[-1] < deploy.latest[-1]:
                    deploys.pop(id(change), None)
                    for cause, losses in change.losses.items():
                        deploy.losses[cause].merge(losses)
                    change.losses.clear()
        return [*deploys.values()], [change for change in changes if id(change) not in deploys]

    def _is_deploy(self, change: PrefixChange, uses: Mapping[str, PrefixLifespan]) -> bool:
        if not (
            change.is_shared and estimate_similarity(_join_texts(change.old), _join_texts(change.new)) >= _NEARLY_EQUAL
        ):
            return False
        if change.old_used is None or change.old_used < change.first:
            return True
        # Both prefixes were in use for a while. After a rollout, the new prefix goes on alone for at least as long.
        old, new = uses[change.old.hash], uses[change.new.hash]
        overlap = old.last.time - change.first.time
        takes_over = bool(new.conversations_opened) or old.last < change.latest[0]
        return takes_over and overlap <= self._horizon and new.last.time - old.last.time > overlap


def only_clock_changed(old: Prefix, new: Prefix) -> bool:
    """Whether two prefixes differ only by a date or time. That too changes all conversations at one moment."""
    before, after = (_join_texts(prefix).split("\n") for prefix in (old, new))
    changed = [(first, second) for first, second in zip(before, after, strict=False) if first != second]
    is_alike = len(before) == len(after) and bool(changed)
    return is_alike and all(CLOCK.sub("", first) == CLOCK.sub("", second) for first, second in changed)


def _join_texts(prefix: Prefix) -> str:
    return "\n".join(entry.text or "" for entry in prefix.blocks)
