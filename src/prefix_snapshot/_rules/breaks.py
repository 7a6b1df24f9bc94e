"""Requests that cannot read what an earlier request of their conversation paid to cache."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.catalog import list_checks
from prefix_snapshot._rules.pair import TOOL_NAME, RequestPair
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._rules.triggers import HISTORY_MOVED, PREFIX_BROKEN

_STUB_LENGTH = 20


def find_breaks(request: SimulatedRequest, is_reported: Callable[[Rule], bool] = lambda rule: False) -> list[Finding]:
    """Return a request's breaks up to the first error. A warning does not end the search, so it hides no error.

    A rule that `is_reported` already will only be counted, so its finding gets no diff.
    """
    parent = request.parent
    if parent is None or (request.extends_parent and request.matched_blocks >= parent.cached_end):
        return []
    if not (parent.breakpoints or request.prompt.policy.binds_thinking):
        return []
    if _merely_opens_alike(parent, request):
        return []
    findings = []
    for finding in _run_checks(RequestPair(parent, request, is_reported)):
        # Without the markers, it is not certain that anything was cached.
        findings.append(replace(finding, severity="warning") if request.prompt.approximate else finding)
        if finding.severity == "error":
            break
    return findings


def _run_checks(pair: RequestPair) -> Iterator[Finding]:
    for finding in chain.from_iterable(check(pair) for check in list_checks(HISTORY_MOVED)):
        # History that moves to another model or agent is not a change to this one's prompt.
        yield from [finding] if pair.protected_end > pair.old.messages_start else []
        return
    for check in list_checks(PREFIX_BROKEN, pair.old.approximate or pair.new.approximate):
        yield from check(pair)


def _merely_opens_alike(parent: SimulatedRequest, request: SimulatedRequest) -> bool:
    """Whether two requests share their first question by chance: the parent got another reply, under another prompt."""
    old, new = parent.prompt, request.prompt
    if any(block.role == "assistant" for block in old.blocks) or new.previous_response_id or new.thread_id:
        return False
    if _collect_prefix_parts(old) == _collect_prefix_parts(new) or not _collect_prefix_parts(old).isdisjoint(
        _collect_prefix_parts(new)
    ):
        return False
    if old.system_start < old.messages_start and new.system_start < new.messages_start:
        return False
    reply_texts = [text.strip() for text in parent.reply.texts() if len(text.strip()) >= _STUB_LENGTH]
    replayed = [block for block in new.blocks if block.role == "assistant"]
    if not {block.fingerprint for block in replayed}.isdisjoint(parent.reply.fingerprints()):
        return False
    return bool(reply_texts) and not any(
        text in block.text or block.text in text for text in reply_texts for block in replayed
    )


def _collect_prefix_parts(prompt: Prompt) -> set[str]:
    """Return the system texts and the names of the tools."""
    blocks = prompt.blocks[: prompt.messages_start]
    return {name[0] if (name := TOOL_NAME.search(block.text)) else block.text for block in blocks}
