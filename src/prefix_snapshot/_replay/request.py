"""One request on its way through the pipeline: its prompt, its conversation, and what the cache did with it."""

from msgspec import Struct

from prefix_snapshot._core.call_terms import PriceQuery
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.policy import Breakpoint
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.reply import Reply
from prefix_snapshot._replay.cache import CacheResult, Miss
from prefix_snapshot._replay.entries import RequestTiming


class StaticPrefix(Struct, frozen=True, gc=False):
    """The tools and system text that a request caches for all conversations."""

    end: int = 0
    """The position after its last whole block."""
    partial: Block | None = None
    """The next block's text up to a boundary."""
    closed: bool = False
    """Whether a marker or a boundary ends the prefix, so that text may follow without changing the prefix."""
    key: bytes = b""
    """Equal for equal blocks. Empty if the request is not cached."""

    def blocks(self, prompt: Prompt) -> list[Block]:
        return [*prompt.blocks[: self.end], self.partial] if self.partial else prompt.blocks[: self.end]


_NOT_CACHED = StaticPrefix()
_NO_TOKENS = Usage()


class SharedPrompt(Struct, gc=False):
    """A conversation's latest prompt. The earlier requests that it starts with refer to it too, to save memory."""

    prompt: Prompt


class SimulatedRequest(Struct, eq=False, gc=False):
    number: int
    """Counts from 1 within a test or a log."""
    shared: SharedPrompt
    length: int
    """How many blocks the request's own prompt has."""
    timing: RequestTiming
    reply: Reply
    sent_at: float | None
    caller: tuple[str, int] | None

    # Linking fills in these fields.
    parent: "SimulatedRequest | None" = None
    """The request whose history this request carries on."""
    conversation: int = 0
    """Counts from 1."""
    has_child: bool = False
    extends_parent: bool = False
    """Whether the prompt is the parent's with messages added, whatever their markers."""

    # The cache fills in these fields. `CacheResult` describes the last three.
    breakpoints: tuple[Breakpoint, ...] = ()
    cached_end: int = 0
    """The position of the last breakpoint."""
    predicted: Usage = _NO_TOKENS
    matched_blocks: int = 0
    long_write: int = 0
    miss: Miss | None = None
    replays: "tuple[ScenarioReplay, ...]" = ()

    static: StaticPrefix = _NOT_CACHED

    @property
    def prompt(self) -> Prompt:
        """Return the request's own prompt. Once it is shared it has a later turn's markers, so use `breakpoints`."""
        prompt = self.shared.prompt
        return prompt if len(prompt.blocks) == self.length else prompt.truncated(self.length)

    @property
    def shared_prompt(self) -> Prompt:
        """Return the stored prompt without copying it. It may include later turns."""
        return self.shared.prompt

    @property
    def observed(self) -> Usage | None:
        """Return the usage, unless it has no cache counts and so says nothing of the cache."""
        return self.reply.usage if self.reply.reports_cache_reads else None

    def query_price(self, tokens: int) -> PriceQuery:
        prompt, timing = self.shared.prompt, self.timing
        return PriceQuery(
            prompt.policy.provider, prompt.model, self.reply.terms, tokens, timing.start if timing.is_logged else None
        )

    def share_prompt_with(self, child: "SimulatedRequest") -> None:
        """Drop this prompt if the child's prompt holds all of it, so that a conversation keeps its text once."""
        old, new = self.shared.prompt, child.shared.prompt
        is_plain = not (new.previous_response_id or new.thread_id or old.instructions or "thinking" in old.traits)
        if child.extends_parent and is_plain and len(old.blocks) == self.length and new.has_same_grouping(old):
            self.shared.prompt, child.shared = new, self.shared


class ScenarioReplay(Struct, frozen=True, gc=False):
    """What the cache does with a request in a scenario in which the request, or an earlier one, is rewritten."""

    scenario: str
    breakpoints: tuple[Breakpoint, ...]
    result: CacheResult
