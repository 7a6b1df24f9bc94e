"""The tokens that a request lost, and the first cause that fits. Only the whole log can tell a deploy."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from prefix_snapshot._audit.billing import hides_markers, observed
from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.breaks import find_breaks
from prefix_snapshot._rules.catalog import RULES
from prefix_snapshot._rules.rule import DECLARE
from prefix_snapshot._text import format_duration

DEPLOY, UNEXPLAINED = "deploy", "unexplained"
_RULE_OF = {"concurrent": "concurrent-writes", "expired": "entry-expired", "partitioned": "cache-partitioned"}
_OWN_TEXTS = {
    DEPLOY: (
        "From one moment on, a static prefix gave way to a nearly equal one.",
        "Let open conversations end on the prompt that they began with, and ship prompt changes together.",
    ),
    UNEXPLAINED: (
        "The cache model predicts a read, and the usage shows less than half of it.",
        "A few are the provider's own evictions, and a cache without markers promises no read: try --ttl 5m.\n"
        "If they are many, see whether a gateway drops markers, rewrites the prompt, or uses several accounts.",
    ),
}
_ESTIMATE_ERROR = 1.1
_GRAIN = 128
"""A provider that documents no minimum still caches in blocks of tokens, so less than one is no evidence."""
_LARGEST_SCALE = 3
"""Beyond it the usage counts what the body does not show, such as a document's pages or a server tool's results."""


class Loss(NamedTuple):
    cause: str
    tokens: int
    finding: Finding | None = None
    """For a break. It has a diff unless its rule `is_shown`."""


def loss_of(
    request: SimulatedRequest, bill: Bill, scale: float, is_shown: Callable[[str], bool], *, is_timed: bool
) -> Loss | None:
    """`is_shown` says that a rule has examples enough."""
    predicted, miss, parent = request.predicted.read, request.miss, request.parent
    if parent and (findings := find_breaks(request, lambda rule: is_shown(rule.id))):
        found, due = findings[-1], parent.shared_prompt.tokens_before(parent.cached_end)
        if lost := _lost(request, bill, scale, due - due % request.prompt.policy.step, predicted):
            return Loss(found.rule, lost, found)
    if (
        miss
        and (is_timed or miss.cause == "partitioned")
        and (lost := _lost(request, bill, scale, miss.tokens, predicted))
    ):
        return Loss(miss.cause, lost)
    if 2 * bill.read < predicted * scale and (lost := _lost(request, bill, scale, predicted, 0)) > _GRAIN:
        return Loss(UNEXPLAINED, lost)
    return None


def _lost(request: SimulatedRequest, bill: Bill, scale: float, due: int, kept: int) -> int:
    """By estimate, the request would have read `due` tokens, and the cause left it `kept`."""
    if due <= kept:
        return 0
    paid, policy = _paid_by_parent(request, due), request.prompt.policy
    if hides_markers(request):
        # Without markers only the usage shows what was cached, and that may end before the part that changed.
        if not (paid and observed(request)) or (2 * bill.read < kept * scale and paid < _ESTIMATE_ERROR * kept * scale):
            return 0
    elif paid == 0 and kept:
        return 0
    if not paid:
        paid = round(due * min(scale, _LARGEST_SCALE))
        margin = _ESTIMATE_ERROR if observed(request) and not (bill.read or bill.write) else 1
        was_read = 2 * bill.read >= (due + kept) * (scale if kept else min(scale, 1))
        if was_read or paid < policy.minimum * margin:
            return 0
    elif not kept and 2 * bill.read >= paid:
        return 0
    return max(min(paid - bill.read, bill.write + bill.uncached), 0)


def _paid_by_parent(request: SimulatedRequest, due: int) -> int | None:
    """The real size of the entry that was due, if it is the parent's and the parent's usage tells."""
    parent = request.parent
    if not (parent and observed(request) and (usage := observed(parent))):
        return None
    prompt = parent.shared_prompt
    if hides_markers(request) or (prompt.policy.has_breakpoints and prompt.tokens_before(parent.cached_end) == due):
        return usage.read + usage.write
    return None


def evidence(request: SimulatedRequest, loss: Loss, bill: Bill, scale: float) -> Finding:
    """What an example shows."""
    if found := loss.finding:
        # The engine numbers requests from the start of its window.
        return replace(found, message=re.sub(r"\brequest \d+", "the previous request", found.message), needles=())
    if loss.cause == UNEXPLAINED:
        message = f"~{bill.read + loss.tokens:,} tokens should be read, and the usage shows {bill.read:,}"
        return Finding(loss.cause, "warning", message)
    assert request.miss
    idle, lifetime = map(format_duration, (request.miss.idle, request.miss.lifetime))
    messages = {
        "concurrent": f"it started {idle} after the last request for the same prefix, before any had an answer",
        "expired": f"its entry lives for {lifetime}, and was last used {idle} earlier",
        "partitioned": f"another host, partition or cache key had used its entry {idle} earlier",
    }
    return Finding(loss.cause, "warning", messages[loss.cause])


def meaning_and_fix(cause: str) -> tuple[str, str]:
    if cause in _OWN_TEXTS:
        return _OWN_TEXTS[cause]
    rule = RULES[_RULE_OF.get(cause, cause)]
    return rule.when, rule.fix.replace(DECLARE, "").strip()
