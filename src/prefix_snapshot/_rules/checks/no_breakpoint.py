from collections.abc import Iterator
from itertools import pairwise

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.policy import LIFETIMES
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
    "Mark the static text and the history: see prefix_snapshot.layout.place_markers.",
    needs_markers=True,
    advice=lambda request, context: _advise(request, context),
)
_RECENT_REQUESTS = 50
_WORTHWHILE_SHARE = 0.25
"""A write costs a quarter more, and a read saves nine tenths. So about this share of the requests has to read."""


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


def _advise(request: SimulatedRequest, context: RuleContext) -> str:
    model = request.shared_prompt.model
    recent = [other for other in context.requests[-_RECENT_REQUESTS:] if other.shared_prompt.model == model]
    starts = [other.shared_prompt.digests_between(0, other.shared_prompt.messages_start) for other in recent]
    if len(recent) > 2 and len(set(starts)) == len(starts):
        return "No two requests begin alike, so markers alone would cost more. `prefix-snapshot audit` plans a fix."
    lifetime = LIFETIMES.get(request.shared_prompt.policy.short_ttl, 0)
    in_time = [later.timing.start - earlier.timing.start <= lifetime for earlier, later in pairwise(recent)]
    if sum(in_time) < _WORTHWHILE_SHARE * len(in_time):
        return "The requests are too far apart for the usual lifetime. `prefix-snapshot audit` tries a longer one."
    if len(recent) == 1 or any(other.parent for other in recent):
        return RULE.fix
    return "Mark the static text, and not the question: see history=False in prefix_snapshot.layout.place_markers."
