"""Where a request's static prefix ends and its dynamic region begins."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.request import SimulatedRequest, StaticPrefix

_SENTINEL, _TAG = "__GEODE_PROMPT_CACHE_BOUNDARY__", "<dynamic_context>"
# Each pattern comes with a text that all its matches hold, which is far faster to search for.
_DEFAULTS = [(_SENTINEL, re.compile(_SENTINEL)), (_TAG, re.compile(rf"^[ \t]*{_TAG}[ \t]*\r?$", re.MULTILINE))]
_REMEMBERED_BLOCKS = 4096


class Boundary(NamedTuple):
    block: int
    start: int
    end: int


class Boundaries:
    def __init__(self, patterns: Sequence[re.Pattern[str]] | None = None) -> None:
        self._patterns = _DEFAULTS if patterns is None else [("", pattern) for pattern in patterns]
        self._spans: dict[bytes, tuple[int, int] | None] = {}

    def first(self, prompt: Prompt, before: int) -> Boundary | None:
        """Return the first boundary in the system blocks before a position."""
        for index in range(prompt.system_start, before):
            block = prompt.blocks[index]
            if block.digest not in self._spans:
                if len(self._spans) > _REMEMBERED_BLOCKS:
                    self._spans.clear()
                matches = (pattern.search(block.text) for sign, pattern in self._patterns if sign in block.text)
                self._spans[block.digest] = min((match.span() for match in matches if match), default=None)
            if span := self._spans[block.digest]:
                return Boundary(index, *span)
        return None


def last_system_marker(prompt: Prompt) -> int:
    before = bisect_right(prompt.marker_positions, prompt.messages_start)
    end = prompt.marker_positions[before - 1] if before else 0
    return end if end > prompt.system_start else 0


def find_static_prefix(
    request: SimulatedRequest, boundaries: Boundaries, inherited: StaticPrefix | None
) -> StaticPrefix:
    prompt = request.prompt
    if not request.breakpoints:
        return StaticPrefix()
    if end := last_system_marker(prompt):
        return StaticPrefix(end, None, True, prompt.digests_between(0, end))
    if request.cached_end <= prompt.system_start:
        return StaticPrefix(request.cached_end, None, True, prompt.digests_between(0, request.cached_end))
    # A later turn may give up its system marker to have one more for the messages.
    marked_before = inherited and inherited.closed and inherited.end > prompt.system_start
    if inherited and marked_before and inherited.key == prompt.digests_between(0, inherited.end):
        return inherited
    boundary = boundaries.first(prompt, prompt.messages_start)
    end = boundary.block if boundary else prompt.messages_start
    key = prompt.digests_between(0, end)
    if not (boundary and boundary.start):
        return StaticPrefix(end, None, bool(boundary), key or b"no text")
    partial = prompt.blocks[end].truncated(boundary.start)
    return StaticPrefix(end, partial, True, key + partial.digest)
