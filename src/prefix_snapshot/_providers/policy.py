"""How a model's cache behaves. All that differs between providers is asked of a `Policy`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import lru_cache
from math import inf
from typing import Any, ClassVar, NamedTuple, Protocol

from prefix_snapshot._core.finding import Severity
from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.tokens import Tokenizer

MARKER_LIMIT = 4
LOOKBACK = 20
LIFETIMES = {"5m": 300.0, "30m": 1800.0, "1h": 3600.0, "12h": 12 * 3600.0}
LONG_TTLS = ("1h", "12h")


class MarkedPrompt(Protocol):
    """What a policy needs to know of a `Prompt`, which describes these members."""

    blocks: list[Block]
    marker_positions: list[int]
    automatic: str | None
    rejected_markers: tuple[tuple[str, str], ...]
    platform: str
    system_start: int
    messages_start: int

    def markers(self) -> list[tuple[int, str]]: ...

    def path(self, index: int) -> str: ...


class Breakpoint(NamedTuple):
    """A position at which a request writes a cache entry."""

    position: int
    ttl: str
    """Empty where the provider caches by itself."""
    explicit: bool
    """Whether a marker in the request put it there."""


class Rejection(NamedTuple):
    """Something that the API would refuse with a 400, and that a mock accepts."""

    rule: str
    message: str
    path: str
    severity: Severity = "error"


@dataclass(frozen=True, eq=False)
class Policy:
    """The rules of a cache that needs no markers, and reads any shared start in steps. Subclasses model the others."""

    has_breakpoints: ClassVar[bool] = False
    """Whether entries exist only at breakpoints. Such a cache charges extra for a write, and promises the read."""
    needs_markers: ClassVar[bool] = False
    """Whether nothing is cached unless the request asks for it."""
    whole_requests_only: ClassVar[bool] = False
    """Whether a read ends where an earlier request ended, or where two of them parted."""
    rewrites_to_prolong: ClassVar[bool] = False
    """Whether a long TTL on a short-lived entry writes the entry anew. Otherwise the entry is read, and stays short."""
    short_ttl: ClassVar[str] = ""
    long_ttl: ClassVar[str] = ""
    foreign_ttls: ClassVar[frozenset[str]] = frozenset()
    """The TTLs of other providers, which a marker may name and this cache does not have."""
    prolonging_cost: ClassVar[float] = 0
    """What `long_ttl` adds to the price of a write, as a share of what a miss costs."""

    provider: str
    minimum: int
    tokenizer: Tokenizer
    step: int = 1
    lifetime: float = inf
    """Idle seconds after which an entry without a TTL is surely gone."""
    drops_old_thinking: bool = True
    binds_thinking: bool = False
    """Whether a replayed thinking block is refused once anything before it has changed, cached or not."""
    can_bind_thinking: bool = False
    """Whether a request can turn on the check that `binds_thinking` describes."""
    markers_used: int = 0
    """If only the last few markers count, their number. 0 if all count."""
    instructions_cached: bool = True
    default_effort: str | None = None
    default_thinking: str = "disabled"
    assumed_rules: str | None = None
    """For a model that is not listed, the model whose rules it gets."""

    @property
    def reads_within_blocks(self) -> bool:
        return not (self.has_breakpoints or self.whole_requests_only)

    def breakpoints(self, prompt: MarkedPrompt) -> tuple[Breakpoint, ...]:
        """Return the positions at which a request writes entries."""
        return (Breakpoint(len(prompt.blocks), "", False),) if prompt.blocks else ()

    def lookup_positions(self, prompt: MarkedPrompt, breakpoints: tuple[Breakpoint, ...]) -> Iterable[int]:
        """Return every position at which the provider would find an entry, the furthest first."""
        return range(len(prompt.blocks), 0, -1)

    def looks_back(self, prompt: MarkedPrompt) -> bool:
        """Whether an entry is also found before a breakpoint, and not only at it."""
        return True

    def may_reach_entry(self, prompt: MarkedPrompt, entry: int, breakpoint: int) -> bool:
        """Whether a breakpoint reaches an entry if all that is not documented goes in the request's favour."""
        return False

    def may_ignore_markers(self, prompt: MarkedPrompt) -> bool:
        """Whether a marker might cache nothing here."""
        return False

    def limits_markers(self, prompt: MarkedPrompt) -> bool:
        """Whether a request with too many markers is refused."""
        return False

    def rejections(self, prompt: MarkedPrompt) -> Iterator[Rejection]:
        # A warning, since users report this refusal but OpenAI does not document it.
        for index, ttl in prompt.markers() if self.provider == "openai" else ():
            if ttl in ("30m", "12h"):
                message = "models before GPT-5.6 are reported to refuse prompt_cache_breakpoint"
                yield Rejection("invalid-breakpoint", message, prompt.path(index), "warning")
                return


class WholeRequestPolicy(Policy):
    """DeepSeek's cache."""

    whole_requests_only = True


@lru_cache(maxsize=1024)
def adapt_policy(policy: Policy, kind: type[Policy] | None = None, **changes: Any) -> Policy:
    """Return the policy with other fields, or as another class. Policies compare by identity, so results are cached."""
    kind, values = kind or type(policy), {field.name: getattr(policy, field.name) for field in fields(policy)}
    return policy if kind is type(policy) and values | changes == values else kind(**values | changes)


def approximate_policy(policy: Policy) -> Policy:
    """Return the policy for a request whose markers are unknown. It assumes that all that can be cached is."""
    return adapt_policy(policy, Policy, step=1, assumed_rules=None, binds_thinking=False)
