from collections.abc import Iterator

from prefix_snapshot._cache.step import Step
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._rules.context import Context
from prefix_snapshot._rules.loss import model_of
from prefix_snapshot._rules.rule import Rule

RULE = Rule(
    "no-breakpoint",
    "warning",
    "A request has enough text to cache, but no breakpoint.",
    "Claude, and OpenAI in explicit mode, cache nothing unless the request asks for it.",
    "Mark the static text and the history: see prefix_snapshot.layout.split_system and mark_recent_messages.",
    needs_markers=True,
)


@RULE.on("uncached")
def check(step: Step, context: Context) -> Iterator[Finding]:
    if step.breakpoints or (step.parent and step.parent.breakpoints):
        return
    prompt = step.prompt
    end = prompt.messages_start
    if step.parent:
        end = max(end, prompt.shared_start(step.parent.prompt)[0])
    if (tokens := prompt.tokens(end)) >= max(prompt.policy.minimum, 1) and not prompt.policy.asks_in_vain(prompt):
        yield RULE.finding(
            f"~{tokens:,} tokens could be cached, but the request has no breakpoint",
            path=prompt.path(end - 1),
            estimated_tokens_lost=tokens,
            recurring=True,
            **model_of(prompt),
        )
