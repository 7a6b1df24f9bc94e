from collections import defaultdict
from collections.abc import Iterator

from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.accounting import Account, compare_bills, settle_account
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._replay.scenarios import name_ttl_scenario
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import miss_fields
from prefix_snapshot._rules.rule import Rule, per_prefix
from prefix_snapshot._rules.triggers import CACHE_MISS
from prefix_snapshot._text import pluralize

RULE = Rule(
    "entry-expired",
    "warning",
    "A request would have read an entry whose lifetime had run out.",
    "An entry lives for a fixed time from the start of the last request that wrote or read it.",
    "Keep the entry warm during long waits, or ask for a longer lifetime where that saves more than it costs.",
    subject=per_prefix,
    advice=lambda request, context: _advise(request, context),
)


class _BillChanges:
    """For each static prefix and scenario, how the scenario would change the bill of the requests so far."""

    def __init__(self) -> None:
        self.totals: defaultdict[tuple[bytes, str], Bill] = defaultdict(Bill)
        self._counted = 0

    def catch_up(self, requests: list[SimulatedRequest]) -> None:
        for request in requests[self._counted :]:
            account = settle_account(request, trusts_stubs=False)
            for replay in request.replays:
                self.totals[request.static.key, replay.scenario].add(compare_bills(request, account, replay))
        self._counted = len(requests)


@CACHE_MISS.check(RULE)
def check(request: SimulatedRequest, account: Account) -> Iterator[Finding]:
    if request.miss and account.loss and account.loss.cause == "expired":
        idle, lifetime = map(_format_wait, (request.miss.idle, request.miss.lifetime))
        message = f"its entry lives for {lifetime}, and was last used {idle} earlier"
        yield RULE.finding(message, **miss_fields(request, account))


def _advise(request: SimulatedRequest, context: RuleContext) -> str:
    policy = request.shared_prompt.policy
    changes = context.memory(_BillChanges)
    changes.catch_up(context.requests)
    change = changes.totals[request.static.key, name_ttl_scenario(policy.long_ttl)]
    if change.read > change.long_write * policy.prolonging_cost:
        return (
            f'Give the markers "ttl": "{policy.long_ttl}". On this traffic that saves more than its dearer writes cost.'
        )
    return "A longer lifetime would not pay here. Shorten the wait, or renew the entry with a small request during it."


def _format_wait(seconds: float) -> str:
    if seconds >= 48 * 3600:
        return pluralize(round(seconds / 24 / 3600), "day")
    if seconds >= 2 * 3600:
        return pluralize(round(seconds / 3600), "hour")
    return f"{seconds // 60:.0f} min" + (f" {seconds % 60:.0f} s" if int(seconds % 60) else "")
