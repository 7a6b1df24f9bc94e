"""Requests that cannot read what an earlier request of their conversation paid to cache."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.catalog import checks_for
from prefix_snapshot._rules.pair import TOOL_NAME, Pair
from prefix_snapshot._rules.rule import Rule

_STUB_LENGTH = 20


def find_breaks(request: SimulatedRequest, is_reported: Callable[[Rule], bool] = lambda rule: False) -> list[Finding]:
    """Up to the first error. A warning does not end the search, so that it cannot hide one.

    A rule that `is_reported` will only be counted, so it gets no diff.
    """
    parent = request.parent
    if parent is None or (request.extends_parent and request.matched_blocks >= parent.cached_end):
        return []
    if not (parent.breakpoints or request.prompt.policy.binds_thinking):
        return []
    if _merely_opens_alike(parent, request):
        return []
    findings = []
    for found in _search(Pair(parent, request, is_reported)):
        # Without the markers, it is not certain that anything was cached.
        findings.append(replace(found, severity="warning") if request.prompt.approximate else found)
        if found.severity == "error":
            break
    return findings


def _search(pair: Pair) -> Iterator[Finding]:
    for found in chain.from_iterable(check(pair) for _, check in checks_for("departure")):
        # History that moves to another model or agent is not a change to this one's prompt.
        yield from [found] if pair.paid > pair.old.messages_start else []
        return
    for _, check in checks_for("break", pair.old.approximate or pair.new.approximate):
        yield from check(pair)


def _merely_opens_alike(parent: SimulatedRequest, request: SimulatedRequest) -> bool:
    """One first question, but a reply that the parent never got, and nothing else in common."""
    old, new = parent.prompt, request.prompt
    if any(block.role == "assistant" for block in old.blocks) or new.previous_response_id or new.thread_id:
        return False
    if _head(old) == _head(new) or not _head(old).isdisjoint(_head(new)):
        return False
    if old.system_start < old.messages_start and new.system_start < new.messages_start:
        return False
    said = [text.strip() for text in parent.reply.texts() if len(text.strip()) >= _STUB_LENGTH]
    replayed = [block for block in new.blocks if block.role == "assistant"]
    if not {block.fingerprint for block in replayed}.isdisjoint(parent.reply.fingerprints()):
        return False
    return bool(said) and not any(text in block.text or block.text in text for text in said for block in replayed)


def _head(prompt: Prompt) -> set[str]:
    """The system texts, and the tools by name."""
    blocks = prompt.blocks[: prompt.messages_start]
    return {name[0] if (name := TOOL_NAME.search(block.text)) else block.text for block in blocks}
