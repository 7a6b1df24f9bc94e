"""The provider's cache: which entries exist, and how far a request can read. No time passes in it."""

from bisect import bisect_left
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from prefix_snapshot._cache.breakpoints import LONG_TTLS, Breakpoint, lookup_positions
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.models import Scheme
from prefix_snapshot._providers.prompt import DIGEST_SIZE, MESSAGES, SYSTEM, TOOLS, Prompt, Setting
from prefix_snapshot._text import common_length, encoded

_REMEMBERED_BRANCHES = 8
_CONTENT_SWITCHES = {"citations": SYSTEM, "images": MESSAGES}


class Outcome(NamedTuple):
    predicted: Usage
    reach: int
    """The position up to which the request would read if there were no minimum length."""


def effective_settings(prompt: Prompt) -> dict[str, Setting]:
    """The settings, with those that Claude takes from the content."""
    if prompt.limits.provider != "anthropic" or prompt.traits.isdisjoint(_CONTENT_SWITCHES):
        return prompt.settings
    switches = {name: tier for name, tier in _CONTENT_SWITCHES.items() if name in prompt.traits}
    return prompt.settings | {name: Setting("present", tier, "warning") for name, tier in switches.items()}


class _Keys:
    """The key of the entry at each position: a hash of the model, the settings in force and the blocks before it."""

    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self._digests = memoryview(prompt.digests)
        tiers = [prompt.model, "", ""]
        for name, setting in sorted(effective_settings(prompt).items()):
            if setting.in_key:
                tiers[setting.tier] += f"\0{name}\0{setting.value}"
        self._seeds = [xxh3_64_intdigest(encoded("".join(tiers[: tier + 1]))) for tier in (TOOLS, SYSTEM, MESSAGES)]

    def at(self, position: int) -> int:
        seed = self._seeds[self._prompt.tier_of(position - 1)]
        return xxh3_64_intdigest(self._digests[: position * DIGEST_SIZE], seed)


class Cache:
    def __init__(self) -> None:
        self._long_lived: dict[int, bool] = {}
        self._followers: dict[int, tuple[Block, ...]] = {}

    def send(self, prompt: Prompt, breakpoints: list[Breakpoint]) -> Outcome:
        """Read what the request can, and store what it writes."""
        keys, limits = _Keys(prompt), prompt.limits
        total = prompt.tokens(len(prompt.blocks))
        if prompt.instructions:
            total += prompt.tokens_in(prompt.instructions.weight)
        written = 0
        if limits.scheme is Scheme.INTERVALS:
            reach, partial = self._shared_start(prompt, keys)
            read = prompt.tokens(reach) + prompt.tokens_in(partial)
            read -= read % limits.step
        elif limits.scheme is Scheme.UNITS:
            shared, _ = self._shared_start(prompt, keys)
            reach = next((end for end in range(shared, 0, -1) if keys.at(end) in self._long_lived), 0)
            self._long_lived.update({keys.at(shared): False, keys.at(len(prompt.blocks)): False})
            read = prompt.tokens(reach)
        else:
            reach, billed = self._use_breakpoints(prompt, breakpoints, keys)
            read = prompt.tokens(billed)
            written = prompt.tokens(breakpoints[-1].position) if breakpoints else 0
        read = min(read, total) if read >= limits.minimum else 0
        write = max(written - read, 0) if written >= limits.minimum else 0
        return Outcome(Usage(read, write, total - read - write), reach)

    def _use_breakpoints(self, prompt: Prompt, breakpoints: list[Breakpoint], keys: _Keys) -> tuple[int, int]:
        """The furthest entry found, and the furthest that is billed as a read."""
        long_until = max((point.position for point in breakpoints if point.ttl in LONG_TTLS), default=0)
        reach = billed = 0
        for position in lookup_positions(prompt, breakpoints) if self._long_lived else ():
            long_lived = self._long_lived.get(keys.at(position))
            if long_lived is None:
                continue
            reach = reach or position
            # A short-lived entry does not count when a long-lived one has to be written beyond it.
            if long_lived or position >= long_until:
                billed = position
                break
        for point in breakpoints:
            self._long_lived.setdefault(keys.at(point.position), point.position <= long_until)
        return reach, billed

    def _shared_start(self, prompt: Prompt, keys: _Keys) -> tuple[int, int]:
        """The blocks that an earlier request started with too, and the characters shared of the next one."""
        blocks, followers = prompt.blocks, self._followers
        shared = bisect_left(range(1, len(blocks) + 1), True, key=lambda end: keys.at(end) not in followers)
        if shared == len(blocks):
            return shared, 0
        block, fork = blocks[shared], keys.at(shared)
        others = followers.get(fork, ())
        partial = max(
            (common_length(block.text, other.text) for other in others if other.label == block.label), default=0
        )
        followers[fork] = (block, *others[:_REMEMBERED_BRANCHES])
        for end in range(shared + 1, len(blocks) + 1):
            followers[keys.at(end)] = tuple(blocks[end : end + 1])
        return shared, partial
