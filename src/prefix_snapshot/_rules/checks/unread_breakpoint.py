from collections.abc import Iterator

from prefix_snapshot._cache.step import Step
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._rules.context import Context
from prefix_snapshot._rules.loss import model_of
from prefix_snapshot._rules.rule import Rule, per_prefix

RULE = Rule(
    "unread-breakpoint",
    "warning",
    "Requests share a long start, but entries are written only after it.",
    "Entries exist only at breakpoints, so a shared start without one is never read.",
    "Put a marker at the end of the shared part.",
    subject=per_prefix,
    needs_markers=True,
)


class _Openers(dict[tuple[str, bytes], Step]):
    """The latest first request with each model and static prefix."""


@RULE.on("opener")
def check(step: Step, context: Context) -> Iterator[Finding]:
    new, openers = step.prompt, context.memory(_Openers)
    earlier, openers[new.model, step.static.key] = openers.get((new.model, step.static.key)), step
    long = max(new.policy.minimum, 512)
    if not (earlier and step.static.key and new.policy.has_breakpoints):
        return
    if new.tokens(step.cached_end) - new.tokens(step.reach) < long:
        return
    old = earlier.prompt_or_longer
    shared, partial = new.shared_start(old)
    if shared >= min(step.cached_end, earlier.cached_end):
        return
    unread = new.tokens_into(shared, partial) - new.tokens(step.reach)
    if unread >= long:
        yield RULE.finding(
            f"~{unread:,} tokens shared with request {earlier.number} are not read, as no breakpoint ends them",
            path=new.path(max(shared - 1, 0) if new.tokens(shared) - new.tokens(step.reach) > unread / 2 else shared),
            estimated_tokens_lost=unread,
            recurring=True,
            **model_of(new),
        )
