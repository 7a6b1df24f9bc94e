from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import model_fields
from prefix_snapshot._rules.rule import OPENAI, Rule
from prefix_snapshot._rules.triggers import NEW_PREFIX

RULE = Rule(
    "uncached-instructions",
    "warning",
    "The prompt is in `instructions`, on a model that does not cache them.",
    "From GPT-6.2 on, `instructions` follow the input. They are billed in full on each call, and not snapshotted.",
    "Send the lasting text as the first developer message of `input`.",
    references=(OPENAI,),
)


@NEW_PREFIX.check(RULE)
def check(request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    prompt = request.prompt
    if prompt.instructions is None:
        return
    tokens = prompt.tokens_of(prompt.instructions)
    # Short instructions beside a developer message are the right place for per-request context.
    if tokens > context.dynamic_budget or prompt.messages_start == prompt.system_start:
        yield RULE.finding(
            f"{prompt.model} does not cache instructions (~{tokens:,} tokens)",
            path="instructions",
            estimated_tokens_lost=tokens,
            recurring=True,
            **model_fields(prompt),
        )
