"""What a request was billed, and what it lost. No other code compares logged usage with the cache's prediction."""

from functools import lru_cache

from msgspec import Struct

from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._providers.models import UNKNOWN_WITH_MARKERS, policy_for
from prefix_snapshot._providers.policy import LONG_TTLS, Breakpoint
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.reply import Reply
from prefix_snapshot._replay.request import ScenarioReplay, SimulatedRequest

UNEXPLAINED = "unexplained"
"""The cause of a loss that the usage shows, and that the cache model does not predict."""

_ESTIMATE_ERROR = 1.1
_SMALLEST_UNEXPLAINED_LOSS = 128
"""A provider that documents no minimum still caches in blocks of tokens, so less than one block is no evidence."""
_LARGEST_SCALE = 3
"""Beyond this scale, the usage counts what the body does not show: a document's pages, or a server tool's results."""
_STUB_SCALE = 0.5
"""A usage below this share of the estimate was made up by a mock."""


class Loss(Struct, frozen=True, gc=False):
    """Tokens that an earlier request had paid to cache, and that this request paid for again."""

    cause: str
    """A break's rule, a `MissCause`, or `UNEXPLAINED`."""
    tokens: int


class Account(Struct, gc=False):
    """One request's input tokens, in the provider's own count as far as the log has it."""

    bill: Bill
    is_observed: bool
    """Whether the logged usage has cache counts. If not, the bill is split as the cache model predicts."""
    scale: float = 1
    """The logged tokens for each estimated token."""
    predicted_read: int = 0
    predicted_write: int = 0
    loss: Loss | None = None

    def price_as_extra(self, lost: int) -> Bill:
        """Return how the bill differs from one in which `lost` more tokens were read."""
        # The lost tokens are the first that were not read, and long-lived writes come first in a prompt.
        write = min(lost, self.bill.write)
        return Bill(-lost, write, min(write, self.bill.long_write), lost - write)


def bill_usage(reply: Reply) -> Account | None:
    """Return the account that a reply's usage gives without any prompt, or None if it has no cache counts."""
    if not (reply.usage and reply.reports_cache_reads):
        return None
    read, write, uncached = reply.usage
    return Account(Bill(read, write, 0, uncached), True)


def settle_account(request: SimulatedRequest, break_rule: str | None = None, *, trusts_stubs: bool = True) -> Account:
    """Return a request's bill, and its loss under the first cause that fits: the break, a miss, or none known.

    Unless it `trusts_stubs`, a usage that is far too small for the request is ignored.
    """
    reply, predicted = request.reply, request.predicted
    total = estimate = sum(predicted)
    if reply.usage and (trusts_stubs or sum(reply.usage) >= _STUB_SCALE * estimate):
        total, account = sum(reply.usage), bill_usage(reply)
    else:
        account = None
    scale = total / estimate if estimate else 1
    read, write = round(predicted.read * scale), round(predicted.write * scale)
    account = account or Account(Bill(read, write, 0, max(total - read - write, 0)), False)
    account.scale, account.predicted_read, account.predicted_write = scale, read, write
    bill = account.bill
    bill.long_write = _count_long_writes(request.shared.prompt, request.breakpoints, bill.read, bill.write, scale)
    if break_rule or request.miss or 2 * bill.read < predicted.read * scale:
        account.loss = _find_loss(request, account, break_rule)
    return account


def compare_bills(request: SimulatedRequest, account: Account, replay: ScenarioReplay) -> Bill:
    """Return how a scenario would change a request's bill. A miss that the cache model cannot explain stays one."""
    bill, loss, scale = account.bill, account.loss, account.scale
    replayed_read, gained = replay.result.predicted.read, 0
    if loss and loss.cause == UNEXPLAINED:
        pass
    elif replayed_read < request.predicted.read:
        gained = min(round(replayed_read * scale) - bill.read, 0)
    elif loss and replayed_read > request.predicted.read:
        ends_miss = request.miss and request.miss.cause == loss.cause and replayed_read >= request.miss.tokens
        gained = min(loss.tokens if ends_miss else round((replayed_read - request.predicted.read) * scale), bill.write)
    prompt = request.shared.prompt
    long_write = _count_long_writes(prompt, replay.breakpoints, bill.read + gained, bill.write - gained, scale)
    return Bill(gained, -gained, long_write - bill.long_write)


def measure_promised_read(request: SimulatedRequest) -> int:
    """Return the tokens that the logged usage should show as read. Return 0 if the usage is no evidence either way."""
    account = settle_account(request, trusts_stubs=False)
    is_over_minimum = account.predicted_read >= _ESTIMATE_ERROR * max(request.shared_prompt.policy.minimum, 1)
    return account.predicted_read if account.is_observed and account.scale <= 2 and is_over_minimum else 0


def hides_markers(request: SimulatedRequest) -> bool:
    """Whether the log has dropped markers that decide what the model caches."""
    prompt = request.shared.prompt
    return prompt.approximate and _takes_markers(prompt.model)


@lru_cache(maxsize=256)
def _takes_markers(model: str) -> bool:
    return policy_for(model, UNKNOWN_WITH_MARKERS).has_breakpoints


def _count_long_writes(prompt: Prompt, breakpoints: tuple[Breakpoint, ...], read: int, write: int, scale: float) -> int:
    for point in reversed(breakpoints):
        if point.ttl in LONG_TTLS:
            if point is breakpoints[-1]:
                return write
            return min(max(round(prompt.tokens_before(point.position) * scale) - read, 0), write)
    return 0


def _find_loss(request: SimulatedRequest, account: Account, break_rule: str | None) -> Loss | None:
    predicted_read, miss, parent = request.predicted.read, request.miss, request.parent
    if parent and break_rule:
        cached = parent.shared_prompt.tokens_before(parent.cached_end)
        expected = cached - cached % request.shared_prompt.policy.step
        if lost := _count_lost_tokens(request, account, expected, predicted_read):
            return Loss(break_rule, lost)
    is_known_miss = miss and (request.timing.is_logged or miss.cause == "partitioned")
    if miss and is_known_miss and (lost := _count_lost_tokens(request, account, miss.tokens, predicted_read)):
        return Loss(miss.cause, lost)
    if 2 * account.bill.read < predicted_read * account.scale:
        lost = _count_lost_tokens(request, account, predicted_read, 0)
        return Loss(UNEXPLAINED, lost) if lost > _SMALLEST_UNEXPLAINED_LOSS else None
    return None


def _count_lost_tokens(request: SimulatedRequest, account: Account, expected_read_tokens: int, kept_tokens: int) -> int:
    """Return the tokens billed in full that should have been cache reads.

    Both figures are estimates: what the request would have read without the cause, and what it reads with the cause.
    """
    if expected_read_tokens <= kept_tokens:
        return 0
    bill, scale = account.bill, account.scale
    cached_by_parent = _measure_parent_entry(request, expected_read_tokens) if account.is_observed else None
    if hides_markers(request):
        # Without markers only the usage shows what was cached, and that may end before the part that changed.
        kept = kept_tokens * scale
        if not cached_by_parent or (2 * bill.read < kept and cached_by_parent < _ESTIMATE_ERROR * kept):
            return 0
    elif cached_by_parent == 0 and kept_tokens:
        return 0

    if cached_by_parent:
        should_read = cached_by_parent
        if not kept_tokens and 2 * bill.read >= should_read:
            return 0
    else:
        should_read = round(expected_read_tokens * min(scale, _LARGEST_SCALE))
        was_read = 2 * bill.read >= (expected_read_tokens + kept_tokens) * (scale if kept_tokens else min(scale, 1))
        # A request that neither read nor wrote may have been just under the model's minimum.
        margin = _ESTIMATE_ERROR if account.is_observed and not (bill.read or bill.write) else 1
        if was_read or should_read < request.shared_prompt.policy.minimum * margin:
            return 0
    return max(min(should_read - bill.read, bill.write + bill.uncached), 0)


def _measure_parent_entry(request: SimulatedRequest, estimated_tokens: int) -> int | None:
    """Return the logged size of an entry, if the entry is the parent's last one and the parent's usage shows it."""
    parent = request.parent
    usage: Usage | None = parent.reply.usage if parent and parent.reply.reports_cache_reads else None
    if not (parent and usage):
        return None
    prompt = parent.shared_prompt
    is_last_entry = prompt.policy.has_breakpoints and prompt.tokens_before(parent.cached_end) == estimated_tokens
    return usage.read + usage.write if is_last_entry or hides_markers(request) else None
