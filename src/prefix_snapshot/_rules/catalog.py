"""Every rule: its id, its default severity, why it matters and how to fix it."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, NamedTuple

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.finding import Finding, Severity

_ANTHROPIC = "https://platform.claude.com/docs/en/build-with-claude/prompt-caching"
_OPENAI = "https://developers.openai.com/api/docs/guides/prompt-caching"
_BOTH = (_ANTHROPIC, _OPENAI)
_DECLARE = "If it is deliberate, declare it with @pytest.mark.prefix_invalidation(reason=...)."


class Rule(NamedTuple):
    severity: Severity
    when: str
    why: str
    fix: str
    references: tuple[str, ...] = _BOTH
    since_format: int = 1


RULES = {
    "snapshot-missing": Rule(
        "error",
        "A test sends LLM requests, but the store has no record of it.",
        "Without a record, a later change to this test's prefix would pass unseen.",
        "Record it:\n  pytest --prefix-snapshot-update",
        (),
    ),
    "snapshot-drift": Rule(
        "error",
        "A prefix, a breakpoint or a cached turn differs from the record, or a recorded conversation is gone.",
        "A cache entry is read only on an exact match, so everything from the change on is written and billed again.",
        'If this is intended:\n  pytest --prefix-snapshot-update --prefix-reason "why"',
    ),
    "nothing-recorded": Rule(
        "error",
        "The store is empty and the run saw no LLM request.",
        "A gate that checks nothing must not look green.",
        "Try the route that fits your tests:\n"
        "  live tests, skipped without a key: add --prefix-offline\n"
        "  unittest.mock: mock the SDK's own method (messages.create), not a wrapper of yours around it\n"
        "  a hand-written fake client: call prefix_cache.record(body) from it\n"
        "  websockets, native transports, child processes: not captured; pass the body to prefix_cache.record",
        (),
    ),
    "tools-changed": Rule(
        "error",
        "The tools changed within a conversation.",
        "Tools come first in the cache key, so a tool that is added, removed, edited or moved loses everything.",
        f"Send the same tools in the same order on every turn, and load rare ones with defer_loading.\n{_DECLARE}",
    ),
    "system-changed": Rule(
        "error",
        "The static system text changed within a conversation.",
        "The system text comes before the history in the cache key, so both are lost.",
        f"Keep what changes out of the system text: see prefix_snapshot.layout.with_dynamic_context.\n{_DECLARE}",
    ),
    "messages-changed": Rule(
        "error",
        "Cached history was edited, reordered or dropped.",
        "History is read up to the first changed block. All that follows is billed again.",
        f"Only append to the history, and send earlier turns exactly as they were first sent.\n{_DECLARE}",
    ),
    "settings-changed": Rule(
        "error",
        "A setting that is part of the cache key changed within a conversation.",
        "Providers render settings such as effort, tool_choice and the output format into the prompt.",
        f"Choose the setting once for each conversation.\n{_DECLARE}",
    ),
    "lookback-exceeded": Rule(
        "error",
        "The history is intact, but its cache entry is too far behind every breakpoint.",
        "From each breakpoint the provider looks for an entry at 20 positions only.",
        "Keep a marker on the block that the previous request marked last.",
    ),
    "breakpoint-dropped": Rule(
        "error",
        "The history is intact, but no breakpoint is left at or after its cache entry.",
        "The provider looks for entries only backwards from a breakpoint.",
        "Mark the messages on every code path: see prefix_snapshot.layout.mark_recent_messages.",
    ),
    "volatile-prefix": Rule(
        "error",
        "The static prefix holds a live value, such as the clock, an id or a host name. In a lead-in it warns.",
        "Each new value starts a new cache entry, so the prefix is written again and again.",
        "Move the value behind the last marker: see prefix_snapshot.layout.with_dynamic_context.",
    ),
    "boundary-not-split": Rule(
        "error",
        "A boundary and dynamic text lie inside a marked system block.",
        "The provider knows nothing of the boundary. The entry ends at the marker, and includes the dynamic text.",
        "Split the text there and mark only the first half: see prefix_snapshot.layout.split_system.",
    ),
    "too-many-breakpoints": Rule(
        "error",
        "A request has more than four breakpoints.",
        "The API answers 400. A top-level cache_control takes one of the four.",
        "Remove old markers as you add new ones: see prefix_snapshot.layout.mark_recent_messages.",
        (_ANTHROPIC,),
    ),
    "ttl-order": Rule(
        "error",
        "A 1h marker follows a 5m marker.",
        "The API answers 400. Longer lifetimes must come first, in the order tools, system, messages.",
        "Give the earlier markers the 1h lifetime too, or the later one 5m.",
        (_ANTHROPIC,),
    ),
    "invalid-breakpoint": Rule(
        "error",
        "A marker is on something that cannot take one.",
        "The API answers 400 to a marker on empty text, thinking, a deferred tool or a turn-scoped system message.",
        "Remove the marker, or put it on the nearest block before it that takes one.",
        (_ANTHROPIC,),
    ),
    "hit-rate-below": Rule(
        "error",
        "The predicted hit rate of a whole run is under prefix_min_hit_rate.",
        "The hit rate is the share of input tokens that are read from the cache. Each test starts from a cold cache.",
        "Fix the other findings first. The HTML report shows which requests read least.",
        (),
    ),
    "dynamic-before-history": Rule(
        "warning",
        "The dynamic region of the system text changed within a conversation that caches its messages.",
        "The static prefix is still read. The history lies behind the changed text, so it is written on every turn.",
        "Keep the region fixed for a conversation, or move it behind the last marker:\n"
        "see prefix_snapshot.layout.with_dynamic_context.",
    ),
    "model-changed": Rule(
        "warning",
        "Cached history moves to another model.",
        "Each model has a cache of its own.",
        f"Keep one model for a conversation, or hand the other one a summary.\n{_DECLARE}",
    ),
    "side-call-uncached": Rule(
        "warning",
        "Cached history is sent under a wholly different prompt, without any tool, or through another API.",
        "A hand-off or a summariser with a prefix of its own pays for the whole history again.",
        f"Keep the conversation's tools and system text, and append the new task as a message.\n{_DECLARE}",
    ),
    "prefix-fragmented": Rule(
        "warning",
        "Conversations have nearly equal static prefixes.",
        "Each variant is a cache entry of its own, written and kept warm apart from the others.",
        "Share one static prefix, and move what differs behind its marker.",
    ),
    "unread-breakpoint": Rule(
        "warning",
        "Requests share a long start, but entries are written only after it.",
        "Entries exist only at breakpoints, so a shared start without one is never read.",
        "Put a marker at the end of the shared part.",
    ),
    "no-breakpoint": Rule(
        "warning",
        "A request has enough text to cache, but no breakpoint.",
        "Claude, and OpenAI in explicit mode, cache nothing unless the request asks for it.",
        "Mark the static text and the history: see prefix_snapshot.layout.split_system and mark_recent_messages.",
    ),
    "below-minimum": Rule(
        "warning",
        "All that a request marks is shorter than the model's minimum.",
        "The provider accepts the markers, and caches nothing.",
        "Cache a longer prefix. If the tests use a toy prompt, set prefix_rules = below-minimum=off.",
    ),
    "uncached-instructions": Rule(
        "warning",
        "The prompt is in `instructions`, on a model that does not cache them.",
        "From GPT-6.2 on, `instructions` follow the input. They are billed in full on each call, and not snapshotted.",
        "Send the lasting text as the first developer message of `input`.",
        (_OPENAI,),
    ),
    "dynamic-too-large": Rule(
        "warning",
        "The dynamic region is over prefix_dynamic_budget.",
        "System text after the static prefix is paid for again by every conversation, or by every call.",
        "Move what does not change into the static block, or raise prefix_dynamic_budget.",
        (),
    ),
    "snapshot-unused": Rule(
        "warning",
        "The test that a record belongs to is gone.",
        "An update never deletes, so that a partial run cannot lose a record.",
        "Delete the record:\n  pytest --prefix-snapshot-prune",
        (),
    ),
    "unused-invalidation": Rule(
        "warning",
        "A declaration in a test excused nothing.",
        "It would hide the next real break in that test.",
        "Remove the declaration.",
        (),
    ),
    "unreadable-request": Rule(
        "warning",
        "A request went to an LLM route, but its body could not be read.",
        "The request went out untouched, and no rule or snapshot covers it.",
        "Send the body as plain JSON in UTF-8, or pass it to prefix_cache.record(body).",
        (),
    ),
    "prompt-unguarded": Rule(
        "error",
        "In a whole run, a file that prefix_require names has no text in a verified prefix, or a pattern matches no file.",
        "An edit to that prompt would pass unseen.",
        "See which prefix_watch line would guard it:\n  pytest --prefix-coverage",
        (),
        2,
    ),
    "nothing-guarded": Rule(
        "warning",
        "Requests were seen, but the store holds no prefix.",
        "With no prefix stored, no edit to a prompt can fail the run.",
        "See what is not guarded, and what would guard it:\n  pytest --prefix-coverage",
        (),
        2,
    ),
    "capture-failed": Rule(
        "warning",
        "A call looked like an LLM request, but could not be recorded.",
        "The call went ahead untouched, and no rule or snapshot covers it.",
        "Pass plain lists and dicts, or hand the body to prefix_cache.record(body).",
        (),
        2,
    ),
}

BREAK_RULES = frozenset(
    {"tools-changed", "system-changed", "messages-changed", "settings-changed", "lookback-exceeded"}
    | {"breakpoint-dropped", "dynamic-before-history", "model-changed", "side-call-uncached"}
)
"""The rules that a declaration inside a test can excuse."""


def finding(rule: str, message: str, **details: Any) -> Finding:
    defaults: dict[str, Any] = {"severity": RULES[rule].severity, "fix": RULES[rule].fix}
    return Finding(rule, message=message, **(defaults | details))


def rule_id(spelling: object, where: str) -> str:
    rule = str(spelling).strip().lower()
    if rule in RULES:
        return rule
    close = get_close_matches(rule[:80], RULES, n=1)
    hint = f"Did you mean {close[0]}?" if close else "`prefix-snapshot explain` lists the rules."
    raise InputError(f"{where}: there is no rule {spelling!r}. {hint}")


def rule_ids(spellings: object, where: str) -> frozenset[str]:
    listed = spellings if isinstance(spellings, Iterable) and not isinstance(spellings, str) else [spellings]
    return frozenset(rule_id(spelling, where) for spelling in listed)
