"""Where a request writes cache entries, and where it looks for them."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.models import Scheme
from prefix_snapshot._providers.prompt import Prompt

LOOKBACK = 20
MARKER_LIMIT = 4
LONG_TTLS = ("1h", "12h")
_OPENAI_LOOKUPS = 50


class Breakpoint(NamedTuple):
    position: int
    ttl: str
    explicit: bool


def breakpoints_of(prompt: Prompt) -> list[Breakpoint]:
    scheme = prompt.limits.scheme
    if scheme in (Scheme.INTERVALS, Scheme.UNITS):
        return [Breakpoint(len(prompt.blocks), "", False)] if prompt.blocks else []
    points = [Breakpoint(position, prompt.blocks[position - 1].markers[-1], True) for position in prompt.marked]
    if scheme is Scheme.MESSAGE_ENDS:
        points = points[-(MARKER_LIMIT - bool(prompt.automatic)) :]
    if prompt.automatic and (position := automatic_position(prompt)) and position not in prompt.marked:
        points = sorted([*points, Breakpoint(position, prompt.automatic, False)])
    return points


def takes_marker(block: Block) -> bool:
    return block.kind != "thinking" and (block.kind != "text" or bool(block.text))


def automatic_position(prompt: Prompt) -> int:
    if prompt.limits.scheme is Scheme.MESSAGE_ENDS:
        return next(_eligible_ends(prompt), 0)
    return next((end for end in range(len(prompt.blocks), 0, -1) if takes_marker(prompt.blocks[end - 1])), 0)


def lookup_positions(prompt: Prompt, breakpoints: list[Breakpoint]) -> list[int]:
    """Every position at which the provider would find an entry, the furthest first."""
    if prompt.limits.scheme is Scheme.MESSAGE_ENDS:
        positions = {*prompt.marked[:2], *prompt.marked[-_OPENAI_LOOKUPS:]}
        if prompt.automatic:
            positions |= {*islice(_eligible_ends(prompt), LOOKBACK + 1), prompt.messages_start}
    elif breakpoints and breakpoints[-1].position <= LOOKBACK:
        return [*range(breakpoints[-1].position, 0, -1)]
    else:
        positions = set()
        for point in breakpoints:
            positions.update(range(window_start(prompt, point.position), point.position + 1))
    return sorted(positions - {0}, reverse=True)


def window_start(prompt: Prompt, position: int, *, generous: bool = False) -> int:
    """The earliest entry that a marker finds. `generous` settles what is not documented in the request's favour."""
    blocks = prompt.blocks
    runs_count_once = generous or prompt.platform == "direct"
    if position <= LOOKBACK:
        return 1
    counted = 1
    while position > 1:
        kind = blocks[position - 1].kind
        in_run = runs_count_once and kind in ("call", "result") and blocks[position - 2].kind == kind
        if not (in_run or (generous and kind == "thinking")):
            if counted == LOOKBACK:
                break
            counted += 1
        position -= 1
    return position


def _eligible_ends(prompt: Prompt) -> Iterator[int]:
    """From the back: the ends of user messages, of runs of tool results, and of the opening developer messages."""
    following = None
    for end in range(len(prompt.blocks), prompt.messages_start, -1):
        block = prompt.blocks[end - 1]
        if block.role == "user" and block.ends_message and not block.kind == following == "result":
            yield end
        following = block.kind
    if prompt.messages_start > prompt.system_start:
        yield prompt.messages_start
