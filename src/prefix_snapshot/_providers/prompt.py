"""A request as a prompt cache sees it, in any wire format."""

from array import array
from bisect import bisect_right
from collections.abc import Sequence, Set
from copy import copy
from itertools import accumulate
from operator import eq

from msgspec import Struct

from prefix_snapshot._providers.blocks import Block, Group
from prefix_snapshot._providers.policy import Policy
from prefix_snapshot._providers.settings import Setting
from prefix_snapshot._text import common_prefix_length

TOOLS, SYSTEM, MESSAGES = range(3)
TIER_NAMES = ("tools", "system", "messages")
DIGEST_SIZE = 8
WEB_TOOLS = "tools (web search and fetch)"
_CONTENT_SWITCHES = {"citations": SYSTEM, "images": MESSAGES}

_NO_TRAITS = frozenset[str]()


class Section(Struct, frozen=True, gc=False):
    name: str
    groups: list[Group]
    indexed: bool = True
    """False for a field that is not a list."""

    def with_groups(self, groups: list[Group]) -> "Section":
        return Section(self.name, groups, self.indexed)


class Prompt(Struct, eq=False, gc=False):
    """A position counts the blocks before it, so the entry that ends with `blocks[4]` is at position 5."""

    model: str
    policy: Policy
    sections: list[Section]
    """In cache order. The last one holds the messages."""
    settings: dict[str, Setting]
    automatic: str | None = None
    """The TTL of the breakpoint that the provider places by itself, if it does."""
    platform: str = ""
    wire_format: str = ""
    previous_response_id: str | None = None
    """The response whose history the server puts ahead of the messages."""
    inherits_tools_and_system: bool = False
    """Whether the server also keeps the tools and the system text of that response's request."""
    thread_id: str | None = None
    """The server-side conversation that the request adds to."""
    instructions: Block | None = None
    """Text that the provider renders after the messages, and never caches."""
    rejected_markers: tuple[tuple[str, str], ...] = ()
    """Path and reason of each marker that the API refuses, where the blocks do not show it."""
    cache_key: str = ""
    """A key that gives the request a cache of its own."""
    lifetime: float | None = None
    """Seconds, where the request names a lifetime other than by a marker."""
    approximate: bool = False
    edits_its_context: bool = False
    """Whether the request lets the server clear, compact or search for parts of the prompt."""
    routing_key: str = ""
    """What the body gives a host to send like requests to one replica: `prompt_cache_key`, or else the user."""
    is_routed_by_user: bool = False
    has_affinity_header: bool | None = None

    # The other fields are computed from the sections.
    blocks: list[Block] = []
    digests: bytes = b""
    marker_positions: list[int] = []
    """The position after each block that has a marker."""
    traits: Set[str] = _NO_TRAITS
    system_start: int = 0
    messages_start: int = 0
    token_totals: Sequence[int] = ()
    """The estimated tokens before each position."""
    _known_group_ends: Sequence[int] = ()

    def __post_init__(self) -> None:
        blocks: list[Block] = []
        marked, digests, traits = [], [], []
        for section in self.sections:
            for group in section.groups:
                blocks += group
        for position, block in enumerate(blocks, 1):
            digests.append(block.digest)
            if block.markers:
                marked.append(position)
            if block.trait:
                traits.append(block.trait)
        self.blocks, self.marker_positions, self.digests = blocks, marked, b"".join(digests)
        self.traits = frozenset(traits) if traits else _NO_TRAITS
        self.token_totals, self._known_group_ends = self.policy.tokenizer.totals(blocks, self.settings), ()

        tools = position = 0
        for block in blocks:
            if block.kind == "tool" and tools == position:
                tools += 1
            elif block.role != "system":
                break
            position += 1
        self.system_start, self.messages_start = tools, position

    @property
    def _group_ends(self) -> Sequence[int]:
        if not self._known_group_ends:
            sizes = [len(group) for section in self.sections for group in section.groups]
            self._known_group_ends = array("i", accumulate(sizes))
        return self._known_group_ends

    @property
    def last_message_start(self) -> int:
        """Where the last message begins."""
        earlier_groups = bisect_right(self._group_ends, len(self.blocks) - 1)
        return max(self._group_ends[earlier_groups - 1] if earlier_groups else 0, self.messages_start)

    def count_tokens(self) -> None:
        """Count the tokens again, as is needed after a change of the tokenizer or the settings."""
        self.token_totals = self.policy.tokenizer.totals(self.blocks, self.settings)

    def markers(self) -> list[tuple[int, str]]:
        """Return the block's index and the TTL of each marker."""
        return [(end - 1, ttl) for end in self.marker_positions for ttl in self.blocks[end - 1].markers]

    def effective_settings(self) -> dict[str, Setting]:
        """Return the settings, with those that Claude derives from the content, such as whether there are images."""
        if self.policy.provider != "anthropic" or self.traits.isdisjoint(_CONTENT_SWITCHES):
            return self.settings
        switches = {name: tier for name, tier in _CONTENT_SWITCHES.items() if name in self.traits}
        return self.settings | {name: Setting("present", tier, "warning") for name, tier in switches.items()}

    def starts_with(self, other: "Prompt") -> bool:
        """Whether this prompt is the other one with messages added, whatever their markers."""
        return (
            self.digests.startswith(other.digests)
            and self.policy is other.policy
            and (self.model, self.settings, self.traits) == (other.model, other.settings, other.traits)
            and self.wire_format == other.wire_format
        )

    def common_prefix(self, other: "Prompt") -> tuple[int, int]:
        """Return how many blocks both prompts start with, and how many characters of the next block."""
        blocks = common_prefix_length(self.digests, other.digests) // DIGEST_SIZE
        if blocks in (len(self.blocks), len(other.blocks)):
            return blocks, 0
        return blocks, common_prefix_length(self.blocks[blocks].text, other.blocks[blocks].text)

    def has_same_grouping(self, other: "Prompt") -> bool:
        """Whether each block of a prompt that this one starts with has the same place in both bodies."""
        own, earlier = self.sections[-1].groups, other.sections[-1].groups
        same_head = (
            self.sections[:-1] == other.sections[:-1]
            or self._group_ends[: -len(own) or None] == other._group_ends[: -len(earlier) or None]
        )
        # A conversation's requests share most of their groups, and comparing those is far faster than measuring them.
        shared = len(earlier) - 1 if earlier[:-1] == own[: len(earlier) - 1] else 0
        return same_head and all(map(eq, map(len, own[shared:]), map(len, earlier[shared:])))

    def with_sections(self, sections: list[Section]) -> "Prompt":
        changed = copy(self)
        changed.sections = sections
        changed.__post_init__()
        return changed

    def with_groups(self, section: int, groups: list[Group]) -> "Prompt":
        sections = list(self.sections)
        sections[section] = sections[section].with_groups(groups)
        return self.with_sections(sections)

    def truncated(self, position: int) -> "Prompt":
        """Return a copy without the messages after a position."""
        groups = self.sections[-1].groups
        dropped = len(self._group_ends) - bisect_right(self._group_ends, position)
        return self.with_groups(-1, groups[: len(groups) - dropped])

    def tier_start(self, tier: int) -> int:
        return (0, self.system_start, self.messages_start, len(self.blocks))[tier]

    def tier_of(self, index: int) -> int:
        return TOOLS if index < self.system_start else SYSTEM if index < self.messages_start else MESSAGES

    def digests_between(self, start: int, end: int) -> bytes:
        return self.digests[start * DIGEST_SIZE : end * DIGEST_SIZE]

    def tokens_before(self, position: int, characters: int = 0) -> int:
        """Return the tokens before a position, plus those in the first characters of the block there."""
        if not characters:
            return self.token_totals[position]
        block = self.blocks[position]
        return self.token_totals[position + 1] - round(self.tokens_of(block) * (1 - characters / len(block.text)))

    def tokens_of(self, block: Block) -> int:
        tokenizer = self.policy.tokenizer
        return block.tokens if block.counted_by is tokenizer else tokenizer.count(block)

    def tokens_in(self, length: int) -> int:
        return round(length / self.policy.tokenizer.bytes_per_token)

    def path(self, index: int) -> str:
        """Return where a block is in the request body, such as `messages[2].content[0]`."""
        group = bisect_right(self._group_ends, index)
        for section in self.sections:
            if group < len(section.groups):
                return f"{section.name}[{group}]{self.blocks[index].suffix}" if section.indexed else section.name
            group -= len(section.groups)
        return self.sections[-1].name
