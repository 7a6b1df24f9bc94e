"""One request in the cache model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from prefix_snapshot._cache.breakpoints import Breakpoint
from prefix_snapshot._core.exchange import Json
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._providers.blocks import Block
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
    breakpoints: list[Breakpoint]
    predicted: Usage
    reach: int
    sent_at: float | None
    caller: tuple[str, int] | None
    _response: Callable[[], Sequence[Json]]
    _read_reply: Callable[[Sequence[Json]], Reply]
    parent: "Step | None" = None
    """The request whose history this one carries on."""
    conversation: int = 0
    """Counts from 1."""
    static: Static = _NOT_CACHED
    _reply: Reply | None = None

    @property
    def cached_end(self) -> int:
        return self.breakpoints[-1].position if self.breakpoints else 0

    @property
    def reply(self) -> Reply:
        """Read anew until the response has begun to arrive."""
        if self._reply is not None:
            return self._reply
        documents = self._response()
        reply = self._read_reply(documents)
        if documents:
            self._reply, self._response = reply, tuple
        return reply
