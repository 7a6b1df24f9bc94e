from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._rules.triggers import MUCH_UNCACHED

RULE = Rule(
    "no-breakpoint",
    "warning",
    "A request has enough text to cache, but no breakpoint.",
    "Claude, and OpenAI in explicit mode, cache nothing unless the request asks for it.",
    "Mark the static text and the history: see prefix_snapshot.layout.split_system and mark_recent_messages.",
    needs_markers=True,
)


@MUCH_UNCACHED.check(RULE)
def check(request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    if request.breakpoints or (request.parent and request.parent.breakpoints):
        return
    # A gateway may add markers that its log does not show.
    if request.timing.is_logged and request.observed and (request.observed.read or request.observed.write):
        return
    prompt = request.prompt
    end = prompt.messages_start
    if request.parent:
        end = max(end, prompt.common_prefix(request.parent.prompt)[0])
    if (tokens := prompt.tokens_before(end)) >= max(prompt.policy.minimum, 1) and not prompt.policy.may_ignore_markers(
        prompt
    ):
        yield RULE.finding(
            f"~{tokens:,} tokens could be cached, but the request has no breakpoint",
            path=prompt.path(end - 1),
            estimated_tokens_lost=tokens,
            recurring=True,
            **model_fields(prompt),
        )
