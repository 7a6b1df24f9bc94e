from collections.abc import Hashable, Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import Rule, per_prefix

_WELL_PAST = 1.25

RULE = Rule(
    "breakpoint-stalled",
    "warning",
    "Long text is sent again and again behind a last breakpoint that never moves.",
    "Nothing after the last breakpoint is cached, so it is billed in full each time.",
    "Move a marker to the newest message on every turn: see prefix_snapshot.layout.mark_recent_messages.",
    subject=per_prefix,
    needs_markers=True,
)


class _Stalled(dict[Hashable, tuple[SimulatedRequest, int]]):
    """The latest request behind each last breakpoint, and how many in a row have repeated long text there."""


@RULE.on("uncached")
def check(request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    prompt, end = request.prompt, request.cached_end
    long = _WELL_PAST * max(prompt.policy.minimum, 1024)
    if request.predicted.uncached < long or not (end and prompt.policy.has_breakpoints):
        return
    stalled = context.memory(_Stalled)
    key = request.parent and request.conversation, prompt.model, prompt.digests_between(0, end)
    earlier, repeats = stalled.get(key, (request.parent, 0))
    # The dynamic region has a rule of its own.
    start = max(end, prompt.messages_start) if end > prompt.system_start else end
    tokens = 0
    if earlier and earlier.cached_end == end:
        tokens = prompt.tokens_before(*prompt.common_prefix(earlier.prompt)) - prompt.tokens_before(start)
    stalled[key] = request, repeats + 1 if tokens >= long else 0
    if tokens >= long and repeats:
        message = f"~{tokens:,} tokens behind the last breakpoint are sent again and again, and never cached"
        details = {"path": prompt.path(end - 1), "estimated_tokens_lost": tokens, **model_fields(prompt)}
        yield RULE.finding(message, recurring=True, **details)
