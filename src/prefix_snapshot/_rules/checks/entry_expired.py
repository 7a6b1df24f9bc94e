from collections import Counter
from collections.abc import Iterator

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._providers.policy import LIFETIMES
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import missed
from prefix_snapshot._rules.rule import Rule, per_prefix
from prefix_snapshot._text import pluralize

RULE = Rule(
    "entry-expired",
    "warning",
    "A request would have read an entry whose lifetime had run out.",
    "An entry lives for a fixed time from the start of the last request that wrote or read it.",
    "Keep the entry warm during long waits, or ask for a longer lifetime where that saves more than it costs.",
    subject=per_prefix,
    advice=lambda request, context: _advice(request, context),
)


class _Totals:
    """For each static prefix, the tokens that had to be written, and those that the long lifetime would have saved."""

    def __init__(self) -> None:
        self.written: Counter[bytes] = Counter()
        self.saved: Counter[bytes] = Counter()
        self._counted = 0

    def catch_up(self, requests: list[SimulatedRequest]) -> None:
        for request in requests[self._counted :]:
            saved = _would_save(request) if request.miss and request.predicted.write else 0
            self.written[request.static.key] += request.predicted.write - saved
            self.saved[request.static.key] += saved
        self._counted = len(requests)


@RULE.on("miss")
def check(request: SimulatedRequest, context: RuleContext) -> Iterator[Finding]:
    if request.miss and request.miss.cause == "expired" and (details := missed(request)):
        idle, lifetime = map(_spoken, (request.miss.idle, request.miss.lifetime))
        yield RULE.finding(f"its entry lives for {lifetime}, and was last used {idle} earlier", **details)


def _would_save(request: SimulatedRequest) -> int:
    miss = request.miss
    if miss and miss.cause == "expired" and miss.idle <= LIFETIMES.get(request.shared_prompt.policy.long_ttl, 0):
        return miss.tokens - request.predicted.read
    return 0


def _advice(request: SimulatedRequest, context: RuleContext) -> str:
    policy = request.shared_prompt.policy
    totals = context.memory(_Totals)
    totals.catch_up(context.requests)
    if totals.saved[request.static.key] > totals.written[request.static.key] * policy.prolonging_cost:
        return (
            f'Give the markers "ttl": "{policy.long_ttl}". On this traffic that saves more than its dearer writes cost.'
        )
    return "A longer lifetime would not pay here. Shorten the wait, or renew the entry with a small request during it."


def _spoken(seconds: float) -> str:
    if seconds >= 48 * 3600:
        return pluralize(round(seconds / 24 / 3600), "day")
    if seconds >= 2 * 3600:
        return pluralize(round(seconds / 3600), "hour")
    return f"{seconds // 60:.0f} min" + (f" {seconds % 60:.0f} s" if int(seconds % 60) else "")
