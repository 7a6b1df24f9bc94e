"""One request in the cache model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from prefix_snapshot._cache.cache import Miss
from prefix_snapshot._cache.entries import Moment
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.policy import Breakpoint
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.reply import Reply


class Static(NamedTuple):
    end: int = 0
    """The position after its last whole block."""
    partial: Block | None = None
    """The next block's text up to a boundary."""
    closed: bool = False
    """Whether a marker or a boundary ends it, so that text may follow without changing it."""
    key: bytes = b""
    """Equal for equal blocks. Empty if the request is not cached."""

    def blocks(self, prompt: Prompt) -> list[Block]:
        return [*prompt.blocks[: self.end], self.partial] if self.partial else prompt.blocks[: self.end]


_NOT_CACHED = Static()


@dataclass(slots=True, eq=False)
class Step:
    """One request, and what the cache did with it."""

    number: int
    prompt: Prompt
    breakpoints: tuple[Breakpoint, ...]
    cached_end: int
    moment: Moment
    predicted: Usage
    reach: int
    long_write: int
    miss: Miss | None
    reply: Reply
    sent_at: float | None
    caller: tuple[str, int] | None
    parent: "Step | None" = None
    """The request whose history this one carries on."""
    conversation: int = 0
    """Counts from 1."""
    static: Static = _NOT_CACHED
    carried_on: bool = False
    _folded: "tuple[Step, int] | None" = None

    def fold_into(self, child: "Step") -> None:
        """Give up the prompt if the child's holds all of it, so that a conversation keeps its text once."""
        if self._folded or child.prompt.continues or child.prompt.thread:
            return
        old, new = self.prompt, child.prompt
        if new.starts_with(old) and new.has_groups_of(old) and not old.instructions and "thinking" not in old.traits:
            self._folded = child, len(old.blocks)
            del self.prompt

    @property
    def prompt_or_longer(self) -> Prompt:
        """Costs nothing for a folded step."""
        holder = self
        while holder._folded:
            holder = holder._folded[0]
        if self._folded:
            self._folded = holder, self._folded[1]
        return holder.prompt

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """A folded step's prompt is cut out anew. It has the later one's markers, so go by `breakpoints`."""
            if name != "prompt":
                raise AttributeError(name)
            return self.prompt_or_longer.until(self._folded[1])
