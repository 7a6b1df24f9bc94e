"""Compares a request with its parent, within the part that the parent paid to cache."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.prompt import DIGEST_SIZE, MESSAGES, SYSTEM, TOOLS, Prompt
from prefix_snapshot._replay.history import find_last_question, without_thinking
from prefix_snapshot._replay.request import SharedPrompt, SimulatedRequest
from prefix_snapshot._rules.loss import loss_fields
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._text import common_prefix_length
from prefix_snapshot._text.difference import LIVE_CAUSES, describe_difference

TOOL_NAME = re.compile(r'"name":"[^"]+"')
_KEEP_WHAT_WAS_SENT = (
    "This model refuses replayed thinking once any text before it has changed. Keep all that was sent,\n"
    "and add context with prefix_snapshot.layout.append_context."
)


class UnreachedEntry(NamedTuple):
    """A cache entry of the parent whose text is intact, and that the child's breakpoints do not lead to."""

    position: int
    next_breakpoint: int | None
    details: dict[str, Any]


class RequestPair:
    """A rule that `is_reported` for the conversation already will only be counted, so its finding gets no diff."""

    def __init__(self, parent: SimulatedRequest, child: SimulatedRequest, is_reported: Callable[[Rule], bool]) -> None:
        self.parent, self.child = _render_parent_like_child(parent, child), child
        self.old, self.new = self.parent.prompt, child.prompt
        self.earlier = f"request {parent.number}"
        self.is_bound = self._replays_bound_thinking()
        """Whether the provider refuses the request if anything that the parent sent has changed."""
        self.protected_end = len(self.old.blocks) if self.is_bound else self.parent.cached_end
        """The position before which a change is a break."""
        self.tools, self.system, self.messages = map(self._find_first_change, (TOOLS, SYSTEM, MESSAGES))
        """The offset within each tier of the first block that differs, if it was cached."""
        self._is_reported = is_reported

    @cached_property
    def static_changed(self) -> bool:
        old, new = self.parent.static, self.child.static
        return old.key != new.key and not (old.closed and self.new.digests.startswith(old.key))

    @cached_property
    def unreached_entry(self) -> UnreachedEntry | None:
        entry = self.parent.cached_end
        if self.messages is not None:
            index = self.old.messages_start + self.messages
            entry = max((point.position for point in self.parent.breakpoints if point.position <= index), default=0)
        if not (entry and self.new.policy.has_breakpoints):
            return None
        tier = self.old.tier_of(entry - 1)
        position = entry - self.old.tier_start(tier) + self.new.tier_start(tier)
        if self.child.matched_blocks >= position or position in self.new.policy.lookup_positions(
            self.new, self.child.breakpoints
        ):
            return None
        ahead = (point.position for point in self.child.breakpoints if point.position >= position)
        nearest = next(ahead, None) if self.new.policy.looks_back(self.new) else None
        return UnreachedEntry(position, nearest, {"path": self.new.path(position - 1), **self.describe_loss(entry)})

    def report_change(self, rule: Rule, what: str, tier: int, offset: int) -> Finding:
        if self._is_reported(rule):
            return rule.finding(what)
        old_rest, new_rest = (_slice_rest_of_tier(prompt, tier, offset) for prompt in (self.old, self.new))
        before, after = (rest[0].readable_text() if rest else None for rest in (old_rest, new_rest))
        change = describe_difference(before, after)
        if tier == TOOLS and _find_first_tool_name(old_rest) != _find_first_tool_name(new_rest):
            # The place stays that of the first differing character.
            change["excerpt"] = describe_difference(
                _find_first_tool_name(old_rest) or before, _find_first_tool_name(new_rest) or after
            )["excerpt"]
        if before == after:
            relabelled = old_rest[0].label != new_rest[0].label
            change = describe_difference(old_rest[0].label, new_rest[0].label) if relabelled else {"cause": "id"}
            change |= {"line": None, "column": None, "needles": ()}
        else:
            change["cause"] = _classify_rearrangement(old_rest, new_rest) or change["cause"]
        prompt = self.new if new_rest else self.old
        shared = common_prefix_length(old_rest[0].text, new_rest[0].text) if old_rest and new_rest else 0
        return rule.finding(
            f"{what} from {self.earlier}" + (", before a replayed thinking block" if self.is_bound else ""),
            path=prompt.path(prompt.tier_start(tier) + offset),
            recurring=change["cause"] in LIVE_CAUSES,
            **change,
            **({"fix": _KEEP_WHAT_WAS_SENT} if self.is_bound else {}),
            **self.describe_loss(self.old.tier_start(tier) + offset, shared),
        )

    def describe_loss(self, index: int, shared_characters: int = 0) -> dict[str, Any]:
        partly_read = self.new.policy.reads_within_blocks and self.child.matched_blocks >= index
        return loss_fields(self.parent, self._find_read_position(index), shared_characters if partly_read else 0)

    def _find_read_position(self, index: int) -> int:
        """Return how far the child reads its own conversation's entries, given a change in the block at `index`.

        An entry beyond the change belongs to another conversation, and does not count.
        """
        if self.child.matched_blocks <= index or not self.new.policy.has_breakpoints:
            return min(self.child.matched_blocks, index)
        request: SimulatedRequest | None = self.parent
        read = 0
        while request and request.cached_end > read:
            read = max([read, *(point.position for point in request.breakpoints if point.position <= index)])
            request = request.parent
        return read

    def _find_first_change(self, tier: int) -> int | None:
        start, end = self.old.tier_start(tier), self.old.tier_start(tier + 1)
        before = self.old.digests_between(start, end)
        after = self.new.digests_between(self.new.tier_start(tier), self.new.tier_start(tier + 1))
        if before == after:
            return None
        offset = common_prefix_length(before, after) // DIGEST_SIZE
        return offset if start + offset < self.protected_end else None

    def _replays_bound_thinking(self) -> bool:
        if not (self.new.policy.binds_thinking and "thinking" in self.new.traits):
            return False
        known = {block.digest for block in self.old.blocks if block.kind == "thinking"}
        return any(block.kind == "thinking" and block.digest not in known for block in self.new.blocks)


def _render_parent_like_child(parent: SimulatedRequest, child: SimulatedRequest) -> SimulatedRequest:
    """Return the parent without the thinking that the provider now drops. That loss is not the application's fault."""
    if not ("thinking" in parent.prompt.traits and child.prompt.policy.drops_old_thinking):
        return parent
    if _fingerprints_until_question(child.prompt) == _fingerprints_until_question(parent.prompt):
        return parent
    prompt = without_thinking(parent.prompt, len(parent.prompt.blocks))
    points = prompt.policy.breakpoints(prompt)
    end = points[-1].position if points else 0
    return replace(parent, shared=SharedPrompt(prompt), length=len(prompt.blocks), breakpoints=points, cached_end=end)


def _fingerprints_until_question(prompt: Prompt) -> list[int]:
    return [block.fingerprint for block in prompt.blocks[prompt.messages_start : find_last_question(prompt) + 1]]


def _slice_rest_of_tier(prompt: Prompt, tier: int, offset: int) -> list[Block]:
    return prompt.blocks[prompt.tier_start(tier) + offset : prompt.tier_start(tier + 1)]


def _find_first_tool_name(tools: list[Block]) -> str | None:
    """A name tells a reader more than the place at which the JSON of two tools differs."""
    return name[0] if tools and (name := TOOL_NAME.search(tools[0].text)) else None


def _classify_rearrangement(old: list[Block], new: list[Block]) -> str | None:
    """Return "order" or "truncation" if whole blocks changed places or were dropped."""
    old_digests, new_digests = [block.digest for block in old], [block.digest for block in new]
    if not (old and new and new_digests[0] in old_digests):
        return None
    return "order" if old_digests[0] in new_digests else "truncation"
