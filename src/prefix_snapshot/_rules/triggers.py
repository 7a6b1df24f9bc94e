"""When each check runs, and what it is given. A module in `checks` registers a function with `@TRIGGER.check(RULE)`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._replay.accounting import Account
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.pair import RequestPair
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._rules.variants import SentPrefix

CheckT = TypeVar("CheckT")

RequestCheck = Callable[[SimulatedRequest, RuleContext], Iterable[Finding]]
MissCheck = Callable[[SimulatedRequest, Account], Iterable[Finding]]
PairCheck = Callable[[RequestPair], Iterable[Finding]]
PrefixCheck = Callable[[SentPrefix, list[SentPrefix], Callable[[str], bool]], Iterable[tuple[SentPrefix, Finding]]]
FinalCheck = Callable[[Sequence[SimulatedRequest], RuleContext], Iterable[tuple[SimulatedRequest, Finding]]]


class Trigger(Generic[CheckT]):
    """A point in the analysis, with the checks that run there, sorted by `Rule.order`."""

    def __init__(self) -> None:
        self.checks: list[tuple[Rule, CheckT]] = []

    def check(self, rule: Rule) -> Callable[[CheckT], CheckT]:
        def register(function: CheckT) -> CheckT:
            self.checks = sorted([*self.checks, (rule, function)], key=lambda entry: entry[0].order)
            return function

        return register


NEW_PREFIX = Trigger[RequestCheck]()
"""Every request, unless it only adds messages to a request on which these checks found nothing."""
FIRST_REQUEST = Trigger[RequestCheck]()
"""The first request of a conversation."""
MUCH_UNCACHED = Trigger[RequestCheck]()
"""A request without a breakpoint, or with at least `MIN_UNCACHED_TOKENS` that are neither read nor written."""
NO_CACHE_READ = Trigger[RequestCheck]()
"""A request whose logged usage shows no read."""
CACHE_MISS = Trigger[MissCheck]()
"""A request that lost tokens because an entry had expired, was not written yet, or lay in another partition."""
SIMILAR_PREFIXES = Trigger[PrefixCheck]()
"""The first use of a static prefix. Also takes the earlier prefixes that resemble it, and `appears_in_source`."""
HISTORY_MOVED = Trigger[PairCheck]()
"""A request that does not read all that its parent cached. These checks ask whether another model or agent has it."""
PREFIX_BROKEN = Trigger[PairCheck]()
"""The same request, if the history has not moved. The first error names the break."""
ALL_REQUESTS = Trigger[FinalCheck]()
"""Once, at the end. A check yields each finding together with its request."""
