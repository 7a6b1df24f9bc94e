from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import Rule, per_prefix
from prefix_snapshot._rules.triggers import FIRST_REQUEST

RULE = Rule(
    "unread-breakpoint",
    "warning",
    "Requests share a long start, but entries are written only after it.",
    "Entries exist only at breakpoints, so a shared start without one is never read.",
    "Put a marker at the end of the shared part.",
    subject=per_prefix,
    needs_markers=True,
)


class _LatestFirstRequests(dict[tuple[str, bytes], SimulatedRequest]):
    """The latest first request with each model and static prefix."""


@FIRST_REQUEST.check(RULE)
def check(request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    new, first_requests = request.prompt, context.memory(_LatestFirstRequests)
    earlier, first_requests[new.model, request.static.key] = (
        first_requests.get((new.model, request.static.key)),
        request,
    )
    min_tokens = max(new.policy.minimum, 512)
    if not (earlier and request.static.key and new.policy.has_breakpoints):
        return
    if new.tokens_before(request.cached_end) - new.tokens_before(request.matched_blocks) < min_tokens:
        return
    old = earlier.shared_prompt
    shared, partial = new.common_prefix(old)
    if shared >= min(request.cached_end, earlier.cached_end):
        return
    unread = new.tokens_before(shared, partial) - new.tokens_before(request.matched_blocks)
    if unread >= min_tokens:
        yield RULE.finding(
            f"~{unread:,} tokens shared with request {earlier.number} are not read, as no breakpoint ends them",
            path=new.path(
                max(shared - 1, 0)
                if new.tokens_before(shared) - new.tokens_before(request.matched_blocks) > unread / 2
                else shared
            ),
            estimated_tokens_lost=unread,
            recurring=True,
            **model_fields(new),
        )
