"""Requests that cannot read what an earlier request of their conversation paid to cache."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from prefix_snapshot._cache.breakpoints import breakpoints_of, lookup_positions, window_start
from prefix_snapshot._cache.entries import effective_settings
from prefix_snapshot._cache.history import last_question, without_thinking
from prefix_snapshot._cache.step import Static, Step
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.blocks import Block
from prefix_snapshot._providers.models import Scheme
from prefix_snapshot._providers.prompt import DIGEST_SIZE, MESSAGES, SYSTEM, TOOLS, Prompt, Setting
from prefix_snapshot._rules.catalog import finding
from prefix_snapshot._rules.loss import loss
from prefix_snapshot._text import common_length
from prefix_snapshot._text.credentials import without_keys
from prefix_snapshot._text.difference import LIVE_CAUSES, describe
from prefix_snapshot._text.likeness import wholly_different


def breaks(
    parent: Step, child: Step, parent_static: Static, child_static: Static, is_reported: Callable[[str], bool]
) -> list[Finding]:
    """Up to the first error. A warning does not end the search, so that it cannot hide one.

    A rule that is already reported for the conversation will only be counted, so it gets no diff.
    """
    findings: list[Finding] = []
    if parent.breakpoints and not _reads_all_of(parent, child):
        pair = _Pair(_as_now_rendered(parent, child), child, is_reported)
        for found in pair.findings(parent_static, child_static):
            findings.append(found)
            if found.severity == "error":
                break
    return findings


def _reads_all_of(parent: Step, child: Step) -> bool:
    """The usual case, which is quick to see."""
    old, new = parent.prompt, child.prompt
    alike = (old.model, old.settings, old.traits) == (new.model, new.settings, new.traits)
    return alike and child.reach >= parent.cached_end == len(old.blocks) and new.digests.startswith(old.digests)


def _as_now_rendered(parent: Step, child: Step) -> Step:
    """When the provider itself drops the earlier thinking, that loss is not the application's doing."""
    if not ("thinking" in parent.prompt.traits and child.prompt.limits.drops_old_thinking):
        return parent
    if _fingerprints_until_question(child.prompt) == _fingerprints_until_question(parent.prompt):
        return parent
    prompt = without_thinking(parent.prompt, len(parent.prompt.blocks))
    return replace(parent, prompt=prompt, breakpoints=breakpoints_of(prompt))


def _fingerprints_until_question(prompt: Prompt) -> list[int]:
    return [block.fingerprint for block in prompt.blocks[prompt.messages_start : last_question(prompt) + 1]]


class _Pair:
    def __init__(self, parent: Step, child: Step, is_reported: Callable[[str], bool]) -> None:
        self.parent, self.child = parent, child
        self.is_reported = is_reported
        self.old, self.new = parent.prompt, child.prompt
        self.paid = parent.cached_end
        self.earlier = f"request {parent.number}"

    def findings(self, old_static: Static, new_static: Static) -> Iterator[Finding]:
        tools, system = self._first_change(TOOLS), self._first_change(SYSTEM)
        if departure := self._departure(tools is not None, system is not None):
            if self.paid > self.old.messages_start:
                yield departure
            return
        if tools is not None:
            yield self._changed("tools-changed", "the tools differ", TOOLS, tools)
        if system is not None and self._within_static(old_static, new_static):
            yield self._changed("system-changed", "the static system text differs", SYSTEM, system)
        elif system is not None:
            yield self._changed("dynamic-before-history", "the dynamic region differs", SYSTEM, system)
        yield from sorted(self._settings(), key=lambda found: found.severity == "error")
        target = self.paid
        if (messages := self._first_change(MESSAGES)) is not None:
            index = self.old.messages_start + messages
            if not self._only_final_message_replaced(index):
                yield self._changed("messages-changed", "the history differs", MESSAGES, messages)
            target = max((point.position for point in self.parent.breakpoints if point.position <= index), default=0)
        if target and self.new.limits.scheme in (Scheme.MARKERS, Scheme.MESSAGE_ENDS):
            yield from self._out_of_reach(target)

    def _first_change(self, tier: int) -> int | None:
        """The offset within a tier of the first block that differs, if it was cached."""
        start, end = self.old.tier_start(tier), self.old.tier_start(tier + 1)
        before = self.old.digests_between(start, end)
        after = self.new.digests_between(self.new.tier_start(tier), self.new.tier_start(tier + 1))
        if before == after:
            return None
        offset = common_length(before, after) // DIGEST_SIZE
        return offset if start + offset < self.paid else None

    def _departure(self, tools_differ: bool, system_differs: bool) -> Finding | None:
        """History that moves to another model or agent is not a change to this one's prompt."""
        if self.old.model != self.new.model:
            message = f"history from {self.earlier} on {self.old.model} moves to {self.new.model}"
            return finding("model-changed", message, path="model", **loss(self.parent, 0))
        if self.old.wire_format != self.new.wire_format and (tools_differ or self.old.settings != self.new.settings):
            how = "through another API"
        elif tools_differ and (not self.new.system_start or self._resumes_tools()):
            how = "with the tools back" if self.new.system_start else "without any tool"
        elif system_differs and wholly_different(_system_text(self.old), _system_text(self.new)):
            how = "under a different prompt"
        else:
            return None
        message = f"history from {self.earlier} is sent {how}"
        path = self.new.path(0 if tools_differ else self.new.system_start)
        return finding("side-call-uncached", message, path=path, **self._loss(self.old.messages_start))

    def _resumes_tools(self) -> bool:
        ancestor: Step | None = self.parent
        while ancestor and not ancestor.prompt.system_start:
            ancestor = ancestor.parent
        return bool(ancestor and ancestor is not self.parent and _tools(ancestor.prompt) == _tools(self.new))

    def _within_static(self, old: Static, new: Static) -> bool:
        if old.key == new.key:
            return False
        return not (old.closed and self.new.digests.startswith(old.key))

    def _settings(self) -> Iterator[Finding]:
        before, after = effective_settings(self.old), effective_settings(self.new)
        for name in sorted(before.keys() | after.keys()) if before != after else ():
            old, new = before.get(name), after.get(name)
            setting = new or before[name]
            start = self.old.tier_start(setting.tier)
            if old == new or start >= self.paid:
                continue
            # Against an omitted setting, a usual value may only spell out a default that we do not know.
            doubtful = setting.may_be_default and not (old and new)
            change = describe(_value(old), _value(new)) | {"line": None, "column": None}
            yield finding(
                "settings-changed",
                f"{name} differs from {self.earlier}",
                path=name,
                severity="warning" if doubtful else setting.severity,
                **change,
                **self._loss(start),
            )

    def _only_final_message_replaced(self, index: int) -> bool:
        """A trailing reminder or an edited question, with the history before it still read."""
        old, start = self.old, self.old.messages_start
        if index < old.final_start or any(block.kind == "result" for block in old.blocks[index:]):
            return False
        return (
            old.final_start == start
            or old.limits.scheme in (Scheme.INTERVALS, Scheme.UNITS)
            or self.child.reach > self.new.messages_start
            or any(start < point.position <= index for point in self.parent.breakpoints)
        )

    def _out_of_reach(self, entry: int) -> Iterator[Finding]:
        tier = self.old.tier_of(entry - 1)
        position = entry - self.old.tier_start(tier) + self.new.tier_start(tier)
        if self.child.reach >= position or position in lookup_positions(self.new, self.child.breakpoints):
            return
        details: dict[str, Any] = {"path": self.new.path(position - 1), **self._loss(entry)}
        nearest = next((point.position for point in self.child.breakpoints if point.position >= position), None)
        if nearest is None or (self.new.limits.scheme is Scheme.MESSAGE_ENDS and not self.new.automatic):
            yield finding("breakpoint-dropped", f"no breakpoint leads back to the entry of {self.earlier}", **details)
            return
        if self.new.limits.scheme is Scheme.MARKERS:
            server_tools = any(block.trait == "server tools" for block in self.new.blocks[position:nearest])
            if server_tools or window_start(self.new, nearest, generous=True) <= position:
                details["severity"] = "warning"
        message = f"the entry of {self.earlier} is {nearest - position} blocks behind the next breakpoint"
        yield finding("lookback-exceeded", message, **details)

    def _changed(self, rule: str, what: str, tier: int, offset: int) -> Finding:
        if self.is_reported(rule):
            return finding(rule, what)
        old_rest, new_rest = (_rest_of_tier(prompt, tier, offset) for prompt in (self.old, self.new))
        before, after = (rest[0].readable() if rest else None for rest in (old_rest, new_rest))
        change = describe(before, after)
        if before == after:
            relabelled = old_rest[0].label != new_rest[0].label
            change = describe(old_rest[0].label, new_rest[0].label) if relabelled else {"cause": "id"}
            change |= {"line": None, "column": None, "needles": ()}
        else:
            change["cause"] = _rearrangement(old_rest, new_rest) or change["cause"]
        prompt = self.new if new_rest else self.old
        shared = common_length(old_rest[0].text, new_rest[0].text) if old_rest and new_rest else 0
        return finding(
            rule,
            f"{what} from {self.earlier}",
            path=prompt.path(prompt.tier_start(tier) + offset),
            recurring=change["cause"] in LIVE_CAUSES,
            **change,
            **self._loss(self.old.tier_start(tier) + offset, shared),
        )

    def _loss(self, index: int, shared_characters: int = 0) -> dict[str, Any]:
        partly_read = self.new.limits.scheme is Scheme.INTERVALS and self.child.reach >= index
        return loss(self.parent, min(self.child.reach, index), shared_characters if partly_read else 0)


def _tools(prompt: Prompt) -> bytes:
    return prompt.digests_between(0, prompt.system_start)


def _system_text(prompt: Prompt) -> str:
    return "\n".join(block.text for block in prompt.blocks[prompt.system_start : prompt.messages_start])


def _value(setting: Setting | None) -> str | None:
    return without_keys(setting.value) if setting else None


def _rest_of_tier(prompt: Prompt, tier: int, offset: int) -> list[Block]:
    return prompt.blocks[prompt.tier_start(tier) + offset : prompt.tier_start(tier + 1)]


def _rearrangement(old: list[Block], new: list[Block]) -> str | None:
    """Whole blocks that changed places, or were dropped."""
    old_digests, new_digests = [block.digest for block in old], [block.digest for block in new]
    if not (old and new and new_digests[0] in old_digests):
        return None
    return "order" if old_digests[0] in new_digests else "truncation"
