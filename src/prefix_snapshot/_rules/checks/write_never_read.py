from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from prefix_snapshot._cache.step import Step
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._rules.checks.shared_text_after_variable import SentAgain
from prefix_snapshot._rules.context import Context
from prefix_snapshot._rules.loss import model_of
from prefix_snapshot._rules.rule import Rule

_SEVERAL = 3
_WORTH_A_WARNING = 512

RULE = Rule(
    "write-never-read",
    "warning",
    "Several requests each pay a write premium on text that none sends again.",
    "A write costs more than uncached input, and pays off only when it is read.",
    "Put the last marker at the end of the shared text, or send none. From GPT-5.6 on, use the explicit mode.",
)


@RULE.on("end")
def check(steps: Sequence[Step], context: Context) -> Iterator[tuple[Step, Finding]]:
    openers = [step for step in steps if step.parent is None and step not in context.memory(SentAgain)]
    if sum(bool(step.predicted.write) and not step.carried_on for step in openers) < _SEVERAL:
        return
    users = Counter(step.static.key for step in openers)
    # Calls whose static prefix is their own may still come from one place in the code.
    kinds: defaultdict[object, list[Step]] = defaultdict(list)
    for step in openers:
        kinds[step.prompt_or_longer.model, step.static.key if users[step.static.key] > 1 else None].append(step)
    for kind in kinds.values():
        wasted = sorted(_wasted(kind), key=lambda each: each[0].number)
        # Where most conversations go on, the others merely ended early.
        for step, tokens in wasted if len(wasted) >= max(_SEVERAL, len(kind) * 0.75) else ():
            message = f"~{tokens:,} tokens are written to the cache, and no later request sends them again"
            path, model = step.prompt.path(step.cached_end - 1), model_of(step.prompt)
            yield step, RULE.finding(message, path=path, estimated_tokens_lost=tokens, recurring=True, **model)


def _wasted(openers: list[Step]) -> Iterator[tuple[Step, int]]:
    """In sorted order, the request with the longest common start is a neighbour."""
    ordered = sorted(openers, key=lambda step: step.prompt_or_longer.digests)
    for place, step in enumerate(ordered):
        if step.predicted.write and not step.carried_on:
            others = (each.prompt_or_longer for each in ordered[max(place - 1, 0) : place + 2] if each is not step)
            shared = max([step.predicted.read, *(_shared_tokens(step.prompt, other) for other in others)])
            if (tokens := step.prompt.tokens(step.cached_end) - shared) >= _WORTH_A_WARNING:
                yield step, tokens


def _shared_tokens(prompt: Prompt, other: Prompt) -> int:
    return prompt.tokens_into(*prompt.shared_start(other))
