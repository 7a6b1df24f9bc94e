"""The cache of GPT-5.6 and later: entries at markers, and at the end of the last message."""

from collections.abc import Iterable, Iterator
from itertools import islice

from prefix_snapshot._providers.marker_policy import explicit_breakpoints, with_automatic
from prefix_snapshot._providers.policy import LOOKBACK, MARKER_LIMIT, Breakpoint, MarkedPrompt, Policy, Rejection

_MARKERS_LOOKED_UP = 50


class MessageEndPolicy(Policy):
    has_breakpoints = rewrites_to_prolong = True
    short_ttl, long_ttl = "30m", "12h"
    foreign_ttls = frozenset({"5m", "1h"})
    prolonging_cost = (2.5 - 1.25) / (1.25 - 0.1)

    def breakpoints(self, prompt: MarkedPrompt) -> tuple[Breakpoint, ...]:
        points = explicit_breakpoints(prompt)[-(MARKER_LIMIT - bool(prompt.automatic)) :]
        return with_automatic(points, prompt, next(_eligible_ends(prompt), 0))

    def lookup_positions(self, prompt: MarkedPrompt, breakpoints: tuple[Breakpoint, ...]) -> Iterable[int]:
        positions = {*prompt.marker_positions[:2], *prompt.marker_positions[-_MARKERS_LOOKED_UP:]}
        if prompt.automatic:
            positions |= {*islice(_eligible_ends(prompt), LOOKBACK + 1), prompt.messages_start}
        return sorted(positions - {0}, reverse=True)

    def looks_back(self, prompt: MarkedPrompt) -> bool:
        return bool(prompt.automatic)

    def rejections(self, prompt: MarkedPrompt) -> Iterator[Rejection]:
        return iter(())


def _eligible_ends(prompt: MarkedPrompt) -> Iterator[int]:
    """Yield, last first, the ends of user messages, of runs of tool results, and of the opening developer messages."""
    following = None
    for end in range(len(prompt.blocks), prompt.messages_start, -1):
        block = prompt.blocks[end - 1]
        if block.role == "user" and block.ends_message and not block.kind == following == "result":
            yield end
        following = block.kind
    if prompt.messages_start > prompt.system_start:
        yield prompt.messages_start
