from collections import Counter
from collections.abc import Iterator

from prefix_snapshot._cache.step import Step
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.policy import LIFETIMES
from prefix_snapshot._rules.context import Context
from prefix_snapshot._rules.loss import missed
from prefix_snapshot._rules.rule import Rule, per_prefix
from prefix_snapshot._text import counted

RULE = Rule(
    "entry-expired",
    "warning",
    "A request would have read an entry whose lifetime had run out.",
    "An entry lives for a fixed time from the start of the last request that wrote or read it.",
    "Keep the entry warm during long waits, or ask for a longer lifetime where that saves more than it costs.",
    subject=per_prefix,
    advice=lambda step, context: _advice(step, context),
)


class _Totals:
    """For each static prefix, the tokens that had to be written, and those that the long lifetime would have saved."""

    def __init__(self) -> None:
        self.written: Counter[bytes] = Counter()
        self.saved: Counter[bytes] = Counter()
        self._counted = 0

    def catch_up(self, steps: list[Step]) -> None:
        for step in steps[self._counted :]:
            saved = _would_save(step) if step.miss and step.predicted.write else 0
            self.written[step.static.key] += step.predicted.write - saved
            self.saved[step.static.key] += saved
        self._counted = len(steps)


@RULE.on("miss")
def check(step: Step, context: Context) -> Iterator[Finding]:
    if step.miss and step.miss.cause == "expired" and (details := missed(step)):
        idle, lifetime = map(_spoken, (step.miss.idle, step.miss.lifetime))
        yield RULE.finding(f"its entry lives for {lifetime}, and was last used {idle} earlier", **details)


def _would_save(step: Step) -> int:
    miss = step.miss
    if miss and miss.cause == "expired" and miss.idle <= LIFETIMES.get(step.prompt_or_longer.policy.long_ttl, 0):
        return miss.tokens - step.predicted.read
    return 0


def _advice(step: Step, context: Context) -> str:
    policy = step.prompt_or_longer.policy
    totals = context.memory(_Totals)
    totals.catch_up(context.steps)
    if totals.saved[step.static.key] > totals.written[step.static.key] * policy.prolonging_cost:
        return (
            f'Give the markers "ttl": "{policy.long_ttl}". On this traffic that saves more than its dearer writes cost.'
        )
    return "A longer lifetime would not pay here. Shorten the wait, or renew the entry with a small request during it."


def _spoken(seconds: float) -> str:
    if seconds >= 48 * 3600:
        return counted(round(seconds / 24 / 3600), "day")
    if seconds >= 2 * 3600:
        return counted(round(seconds / 3600), "hour")
    return f"{seconds // 60:.0f} min" + (f" {seconds % 60:.0f} s" if int(seconds % 60) else "")
