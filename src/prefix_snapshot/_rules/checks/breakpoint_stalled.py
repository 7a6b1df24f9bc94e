from collections.abc import Hashable, Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import Rule, per_prefix
from prefix_snapshot._rules.triggers import MUCH_UNCACHED

_MARGIN_OVER_MINIMUM = 1.25

RULE = Rule(
    "breakpoint-stalled",
    "warning",
    "Long text is sent again and again behind a last breakpoint that never moves.",
    "Nothing after the last breakpoint is cached, so it is billed in full each time.",
    "Move a marker to the newest message on every turn: see prefix_snapshot.layout.place_markers.",
    subject=per_prefix,
    needs_markers=True,
)
_MARK_SHARED_TEXT = (
    "Put a marker at the end of the text that repeats, in a block of its own, and none on the newest message:\n"
    "see shared_blocks in prefix_snapshot.layout.place_markers."
)


class _LatestByBreakpoint(dict[Hashable, tuple[SimulatedRequest, int]]):
    """For each last breakpoint: the latest request, and how many requests in a row repeated long text behind it."""


@MUCH_UNCACHED.check(RULE)
def check(request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    prompt, end = request.prompt, request.cached_end
    min_tokens = _MARGIN_OVER_MINIMUM * max(prompt.policy.minimum, 1024)
    if request.predicted.uncached < min_tokens or not (end and prompt.policy.has_breakpoints):
        return
    stalled = context.memory(_LatestByBreakpoint)
    key = request.parent and request.conversation, prompt.model, prompt.digests_between(0, end)
    earlier, repeats = stalled.get(key, (request.parent, 0))
    # The dynamic region has a rule of its own.
    start = max(end, prompt.messages_start) if end > prompt.system_start else end
    tokens = 0
    if earlier and earlier.cached_end == end:
        tokens = prompt.tokens_before(*prompt.common_prefix(earlier.prompt)) - prompt.tokens_before(start)
    stalled[key] = request, repeats + 1 if tokens >= min_tokens else 0
    if tokens >= min_tokens and repeats:
        message = f"~{tokens:,} tokens behind the last breakpoint are sent again and again, and never cached"
        details = {"path": prompt.path(end - 1), "estimated_tokens_lost": tokens, **model_fields(prompt)}
        # Without a next turn, a marker on the newest message pays for a write that nothing reads.
        yield RULE.finding(message, recurring=True, fix=RULE.fix if request.parent else _MARK_SHARED_TEXT, **details)
