from collections.abc import Iterator, Sequence

from prefix_snapshot._cache.step import Step
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._rules.context import Context
from prefix_snapshot._rules.loss import model_of
from prefix_snapshot._rules.rule import Rule, per_prefix

RULE = Rule(
    "below-minimum",
    "warning",
    "All that a request marks is shorter than the model's minimum.",
    "The provider accepts the markers, and caches nothing.",
    "Cache a longer prefix. If the tests use a toy prompt, set prefix_rules = below-minimum=off.",
    subject=per_prefix,
)


@RULE.on("end")
def check(steps: Sequence[Step], context: Context) -> Iterator[tuple[Step, Finding]]:
    """Goes by each conversation's longest request: a short first turn is normal."""
    long_enough = {step.conversation for step in steps if step.predicted.read or step.predicted.write}
    longest: dict[int, tuple[int, Step]] = {}
    for step in steps:
        if step.conversation not in long_enough:
            tokens = step.prompt_or_longer.tokens(step.cached_end)
            if tokens > longest.get(step.conversation, (-1,))[0]:
                longest[step.conversation] = tokens, step
    for tokens, step in longest.values():
        prompt = step.prompt_or_longer
        asked_for = prompt.policy.needs_markers or any(point.explicit for point in step.breakpoints)
        if step.breakpoints and asked_for and tokens < (minimum := prompt.policy.minimum):
            message = f"~{tokens:,} tokens are marked, but {prompt.model} caches nothing under {minimum:,}"
            yield step, RULE.finding(message, path=prompt.path(step.cached_end - 1), **model_of(prompt))
