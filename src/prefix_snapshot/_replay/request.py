"""One request in the cache model."""

from msgspec import Struct

from prefix_snapshot._core.usage import Usage
from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.policy import Breakpoint
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.reply import Reply
from prefix_snapshot._replay.cache import Miss
from prefix_snapshot._replay.entries import RequestTiming


class StaticPrefix(Struct, frozen=True, gc=False):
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


_NOT_CACHED = StaticPrefix()


class SharedPrompt(Struct, gc=False):
    """A prompt, which is shared with the earlier steps that it holds whole."""

    prompt: Prompt


class SimulatedRequest(Struct, eq=False, gc=False):
    """One request, and what the cache did with it."""

    number: int
    held: SharedPrompt
    length: int
    """In blocks."""
    breakpoints: tuple[Breakpoint, ...]
    cached_end: int
    timing: RequestTiming
    predicted: Usage
    matched_blocks: int
    long_write: int
    miss: Miss | None
    reply: Reply
    sent_at: float | None
    caller: tuple[str, int] | None
    parent: "SimulatedRequest | None" = None
    """The request whose history this one carries on."""
    conversation: int = 0
    """Counts from 1."""
    static: StaticPrefix = _NOT_CACHED
    has_child: bool = False
    extends_parent: bool = False
    """Whether it is its parent with messages added, markers aside."""

    @property
    def prompt(self) -> Prompt:
        """A folded step's is cut out anew. It has the later one's markers, so go by `breakpoints`."""
        prompt = self.held.prompt
        return prompt if len(prompt.blocks) == self.length else prompt.truncated(self.length)

    @property
    def shared_prompt(self) -> Prompt:
        """Costs nothing for a folded step."""
        return self.held.prompt

    def share_prompt_with(self, child: "SimulatedRequest") -> None:
        """Give up the prompt if the child's holds all of it, so that a conversation keeps its text once."""
        old, new = self.held.prompt, child.held.prompt
        is_plain = not (new.previous_response_id or new.thread_id or old.instructions or "thinking" in old.traits)
        if child.extends_parent and is_plain and len(old.blocks) == self.length and new.has_same_grouping(old):
            self.held.prompt, child.held = new, self.held
