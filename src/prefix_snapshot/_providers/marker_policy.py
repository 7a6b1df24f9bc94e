"""Claude's cache, and caches like it. Entries exist only at markers, and each marker looks back a few blocks."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.policy import (
    LIFETIMES,
    LOOKBACK,
    MARKER_LIMIT,
    Breakpoint,
    MarkedPrompt,
    Policy,
    Rejection,
)

_Markers = list[tuple[int, str]]
"""The block's index and the TTL of each marker."""


class MarkerPolicy(Policy):
    has_breakpoints = needs_markers = True
    short_ttl, long_ttl = "5m", "1h"
    foreign_ttls = frozenset({"30m", "12h"})
    prolonging_cost = (2 - 1.25) / (1.25 - 0.1)

    def breakpoints(self, prompt: MarkedPrompt) -> tuple[Breakpoint, ...]:
        points = explicit_breakpoints(prompt)[-self.markers_used :]
        return with_automatic(points, prompt, _automatic_position(prompt)) if prompt.automatic else points

    def lookup_positions(self, prompt: MarkedPrompt, breakpoints: tuple[Breakpoint, ...]) -> Iterable[int]:
        if breakpoints and breakpoints[-1].position <= LOOKBACK:
            return range(breakpoints[-1].position, 0, -1)
        return _list_lookup_windows(prompt, breakpoints)

    def may_reach_entry(self, prompt: MarkedPrompt, entry: int, breakpoint: int) -> bool:
        server_tools = any(block.trait == "server tools" for block in prompt.blocks[entry:breakpoint])
        return server_tools or _window_start(prompt, breakpoint, generous=True) <= entry

    def may_ignore_markers(self, prompt: MarkedPrompt) -> bool:
        # Converse also serves models that cache nothing.
        return prompt.platform == "bedrock" and self.provider not in ("anthropic", "bedrock")

    def limits_markers(self, prompt: MarkedPrompt) -> bool:
        return self.provider in ("anthropic", "bedrock") or prompt.platform == "bedrock"

    def rejections(self, prompt: MarkedPrompt) -> Iterator[Rejection]:
        if _has_usual_markers(prompt):
            return
        markers = prompt.markers()
        if len(markers) + bool(prompt.automatic) > MARKER_LIMIT and self.limits_markers(prompt):
            automatic = " and a top-level cache_control" if prompt.automatic else ""
            message = f"{len(markers)} markers{automatic}, but the limit is {MARKER_LIMIT} in all"
            yield Rejection("too-many-breakpoints", message, prompt.path(markers[-1][0]))
        yield from _check_ttl_order(prompt, markers)
        for path, reason in (*prompt.rejected_markers, *_find_misplaced_markers(prompt, markers)):
            yield Rejection("invalid-breakpoint", reason, path)


class FiveMinutePolicy(MarkerPolicy):
    """Claude before 4.5 on Bedrock."""

    long_ttl = ""
    foreign_ttls = MarkerPolicy.foreign_ttls | {"1h"}


class NovaPolicy(FiveMinutePolicy):
    def rejections(self, prompt: MarkedPrompt) -> Iterator[Rejection]:
        yield from super().rejections(prompt)
        if prompt.marker_positions and (end := prompt.marker_positions[0]) <= prompt.system_start:
            yield Rejection("invalid-breakpoint", "Nova takes no cache point in the tools", prompt.path(end - 1))


class NoCachePolicy(MarkerPolicy):
    """An endpoint without a cache, or a request that turns it off."""

    def breakpoints(self, prompt: MarkedPrompt) -> tuple[Breakpoint, ...]:
        return ()

    def may_ignore_markers(self, prompt: MarkedPrompt) -> bool:
        return bool(prompt.marker_positions) or self.provider != "anthropic"

    def rejections(self, prompt: MarkedPrompt) -> Iterator[Rejection]:
        for end in prompt.marker_positions[:1]:
            message = "this endpoint ignores markers, and caches nothing"
            yield Rejection("invalid-breakpoint", message, prompt.path(end - 1), "warning")


def explicit_breakpoints(prompt: MarkedPrompt) -> tuple[Breakpoint, ...]:
    return _share_breakpoints(
        *[(position, prompt.blocks[position - 1].markers[-1]) for position in prompt.marker_positions]
    )


@lru_cache(maxsize=1024)
def _share_breakpoints(*markers: tuple[int, str]) -> tuple[Breakpoint, ...]:
    """Return breakpoints that requests share, because most have their markers where many others do."""
    return tuple(Breakpoint(position, ttl, True) for position, ttl in markers)


def with_automatic(points: tuple[Breakpoint, ...], prompt: MarkedPrompt, position: int) -> tuple[Breakpoint, ...]:
    if not (prompt.automatic and position) or position in prompt.marker_positions:
        return points
    return tuple(sorted([*points, Breakpoint(position, prompt.automatic, False)]))


def _takes_marker(block: Block) -> bool:
    return block.kind != "thinking" and block.trait != "turn-scoped" and (block.kind != "text" or bool(block.text))


def _automatic_position(prompt: MarkedPrompt) -> int:
    return next((end for end in range(len(prompt.blocks), 0, -1) if _takes_marker(prompt.blocks[end - 1])), 0)


def _list_lookup_windows(prompt: MarkedPrompt, breakpoints: tuple[Breakpoint, ...]) -> Iterator[int]:
    end = len(prompt.blocks)
    for position, _, _ in reversed(breakpoints):
        # Most lookups end within the part of the window that takes no counting.
        for start in (max(position - LOOKBACK + 1, 1), 0):
            start = start or _window_start(prompt, position)
            yield from range(min(position, end), start - 1, -1)
            end = min(end, start - 1)


def _window_start(prompt: MarkedPrompt, position: int, *, generous: bool = False) -> int:
    """Return the earliest position at which a marker finds an entry.

    If `generous`, whatever the provider does not document is settled in the request's favour.
    """
    blocks = prompt.blocks
    runs_count_once = generous or prompt.platform not in ("bedrock", "vertex")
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


def _has_usual_markers(prompt: MarkedPrompt) -> bool:
    """Whether a request is like most: it has a few markers, all for five minutes, on blocks of no special kind."""
    for end in prompt.marker_positions:
        block = prompt.blocks[end - 1]
        if block.markers != ("5m",) or block.trait or not block.text:
            return False
    return len(prompt.marker_positions) <= MARKER_LIMIT and not (prompt.automatic or prompt.rejected_markers)


def _check_ttl_order(prompt: MarkedPrompt, markers: _Markers) -> Iterator[Rejection]:
    if prompt.automatic:
        markers = [*markers, (_automatic_position(prompt) - 1, prompt.automatic)]
    short = None
    for index, ttl in markers:
        if short is None and ttl == "5m":
            short = index
        elif short is not None and ttl == "1h":
            message = f"a 1h marker comes after the 5m marker on {prompt.path(short)}"
            yield Rejection("ttl-order", message, prompt.path(index))
            return


def _find_misplaced_markers(prompt: MarkedPrompt, markers: _Markers) -> Iterator[tuple[str, str]]:
    for index, ttl in markers:
        block = prompt.blocks[index]
        if not _takes_marker(block):
            yield prompt.path(index), f"{'thinking' if block.kind == 'thinking' else 'empty text'} takes no marker"
        elif ttl not in LIFETIMES:  # gateways convert OpenAI's two
            yield prompt.path(index), "the marker's ttl is neither 5m nor 1h"
        elif prompt.automatic not in (None, ttl) and index + 1 == _automatic_position(prompt):
            yield prompt.path(index), "the last block's marker and the top-level one differ in ttl"
