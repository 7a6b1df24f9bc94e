from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._rules.triggers import NEW_PREFIX

RULE = Rule(
    "dynamic-too-large",
    "warning",
    "The dynamic region is over prefix_dynamic_budget.",
    "System text after the static prefix is paid for again by every conversation, or by every call.",
    "Move what does not change into the static block, or raise prefix_dynamic_budget.",
    references=(),
)


@NEW_PREFIX.check(RULE)
def check(request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    prompt, static, budget = request.prompt, request.static, context.dynamic_budget
    # With a marker on the tools alone, the system text is not dynamic but simply uncached.
    if not static.closed or request.cached_end <= prompt.system_start or static.end == prompt.messages_start:
        return
    tokens = sum(map(prompt.tokens_of, prompt.blocks[static.end : prompt.messages_start]))
    tokens -= prompt.tokens_of(static.partial) if static.partial else 0
    if tokens > budget:
        yield RULE.finding(
            f"the dynamic region has ~{tokens:,} tokens, over the budget of {budget:,}",
            path=prompt.path(static.end),
            estimated_tokens_lost=tokens - budget,
            recurring=True,
            **model_fields(prompt),
        )
