"""What a request was billed, and what it lost. No other code compares logged usage with the cache's prediction."""

from functools import lru_cache
from typing import Literal

from msgspec import Struct

from prefix_snapshot._core.bill import Bill
from prefix_snapshot._providers.models import UNKNOWN_WITH_MARKERS, policy_for
from prefix_snapshot._providers.policy import LIFETIMES, LONG_TTLS, Breakpoint, Policy
from prefix_snapshot._providers.prompt import Prompt
from prefix_snapshot._providers.reply import Reply
from prefix_snapshot._replay.request import ScenarioReplay, SimulatedRequest
from prefix_snapshot._replay.usage_calls import UsageCall

UNEXPLAINED = "unexplained"
"""The cause of a loss that the usage shows, and that the cache model does not predict."""

_ESTIMATE_ERROR = 1.1
_SMALLEST_UNEXPLAINED_LOSS = 128
"""A provider that documents no minimum still caches in blocks of tokens, so less than one block is no evidence."""
_LARGEST_SCALE = 3
"""Beyond this scale, the usage counts what the body does not show: a document's pages, or a server tool's results."""
_STUB_SCALE = 0.5
"""A usage below this share of the estimate was made up by a mock."""
_WHOLE_SCALE = 0.8
"""Below this share of the estimate, a usage without cache counts has left out the tokens that were cached."""
_LARGE_DROP, _LARGE_DROP_SHARE = 1024, 0.25
"""Without a prompt or another cause, only this much of what the call before had cached counts as a loss."""
_IDLE_SECONDS = 600
"""From about then on, a cache that promises nothing may have evicted an entry."""
_CAUSE_BY_MISS_REASON = {
    **{f"{part}_changed": f"{part}-changed" for part in ("model", "system", "tools", "messages")},
    **{
        f"{name}_changed": "settings-changed"
        for name in ("text_format", "reasoning_effort", "verbosity", "service_tier")
    },
    "input_changed": "messages-changed",
    "prompt_cache_key_changed": "partitioned",
}
_COMPACTED = "context_compacted"

Evidence = Literal["", "provider", "idle", "best effort", "nothing cached", "rewritten", "no prompt"]
"""What tells a loss's cause, if the provider does. For an unexplained loss, what stands out about it."""


class Loss(Struct, frozen=True, gc=False):
    """Tokens that an earlier request had paid to cache, and that this request paid for again."""

    cause: str
    """A break's rule, a `MissCause`, or `UNEXPLAINED`."""
    tokens: int
    evidence: Evidence = ""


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
    return Account(Bill(read, write, min(reply.long_write or 0, write), uncached), True)


def settle_usage_call(call: UsageCall, candidates: list[UsageCall]) -> tuple[Account, UsageCall | None]:
    """Return the account of a call without a prompt, and the candidate that it carries on.

    A candidate that explains the call's read comes first, so that a doubt never becomes a loss.
    """
    if (account := bill_usage(call.reply)) is None:
        return Account(Bill(uncached=call.usage.total), False), None
    losses = [_compare_with_earlier_call(call, earlier) for earlier in candidates]
    explaining = (
        earlier
        for earlier, loss in zip(candidates, losses, strict=True)
        if not loss and 2 * earlier.cached >= call.usage.read
    )
    if (parent := next(explaining, None)) is None and candidates:
        parent, account.loss = candidates[0], losses[0]
    return account, parent


def compare_lifetimes(call: UsageCall, parent: UsageCall | None, account: Account, ttl: str) -> Bill:
    """Return how the bill of a call without a prompt would change if every marker had a lifetime."""
    bill, loss, gained = account.bill, account.loss, 0
    if parent and (gap := _measure_gap(call, parent)) is not None:
        if loss and loss.cause == "expired" and gap <= LIFETIMES[ttl]:
            gained = min(loss.tokens, bill.write)
        elif LIFETIMES[ttl] < gap <= parent.lifetime:
            gained = -bill.read
    return Bill(gained, -gained, (bill.write - gained) * (ttl in LONG_TTLS) - bill.long_write)


def settle_account(request: SimulatedRequest, break_rule: str | None = None, *, trusts_stubs: bool = True) -> Account:
    """Return a request's bill, and its loss under the first cause that fits: the break, a miss, or none known.

    Unless it `trusts_stubs`, a usage that is far too small for the request is ignored.
    """
    reply, predicted = request.reply, request.predicted
    total = estimate = sum(predicted)
    least = 0 if trusts_stubs else _STUB_SCALE
    if request.breakpoints and not reply.reports_cache_reads:
        least = _WHOLE_SCALE if request.shared.prompt.policy.needs_markers else _STUB_SCALE
    if reply.usage and sum(reply.usage) >= least * estimate:
        total, account = sum(reply.usage), bill_usage(reply)
    else:
        account = None
    scale = total / estimate if estimate else 1
    read, write = round(predicted.read * scale), round(predicted.write * scale)
    account = account or Account(Bill(read, write, 0, max(total - read - write, 0)), False)
    account.scale, account.predicted_read, account.predicted_write = scale, read, write
    bill = account.bill
    if not bill.long_write and (reply.long_write is None or not account.is_observed):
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


def measure_shrinkage(request: SimulatedRequest) -> tuple[int, int] | None:
    """Return the parent's billed input and the request's, if that fell by much although the request only grew."""
    parent, usage = request.parent, request.reply.usage
    if not (parent and usage and request.extends_parent and (before := parent.reply.usage)):
        return None
    # Some gateways give an input count that leaves out the reads.
    if before.total - usage.total - usage.read * (not usage.uncached) < max(
        _LARGE_DROP, _LARGE_DROP_SHARE * before.total
    ):
        return None
    is_measured = _STUB_SCALE * parent.predicted.total <= before.total <= 2 * parent.predicted.total
    # A server that leaves cached tokens out of its count bills about what the request added.
    counts_only_new = (
        usage.total <= 1.5 * (request.predicted.total - parent.predicted.total) + 2 * _SMALLEST_UNEXPLAINED_LOSS
    )
    is_partial = request.shared_prompt.policy.needs_markers and not request.reply.reports_cache_reads
    return (before.total, usage.total) if is_measured and not (counts_only_new or is_partial) else None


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
        if lost > _SMALLEST_UNEXPLAINED_LOSS:
            gap = request.timing.start - parent.timing.start if parent else None
            return _name_by_evidence(lost, request.reply, request.shared_prompt.policy, gap, "rewritten")
    return None


def _compare_with_earlier_call(call: UsageCall, earlier: UsageCall) -> Loss | None:
    """A call that reads much less than the call before it had cached has lost that much."""
    expected, gap, reason = min(earlier.cached, call.usage.total), _measure_gap(call, earlier), call.reply.miss_reason
    lost = expected - call.usage.read
    # A cache without breakpoints reads in steps, and not always up to the last one.
    is_exact = call.policy.has_breakpoints and earlier.usage.write + earlier.usage.read == earlier.cached
    if lost <= (0 if is_exact else max(_LARGE_DROP, call.policy.step, _LARGE_DROP_SHARE * expected)):
        return None
    if reason not in (*_CAUSE_BY_MISS_REASON, _COMPACTED):
        if (call.model, call.host, call.reply.terms.speed or "standard") != (
            earlier.model,
            earlier.host,
            earlier.reply.terms.speed or "standard",
        ):
            return Loss("model-changed", lost)
        if gap is not None and gap > earlier.lifetime:
            return Loss("expired", lost)
        if lost <= max(_LARGE_DROP, _LARGE_DROP_SHARE * expected):
            return None
    return _name_by_evidence(lost, call.reply, call.policy, gap, "no prompt")


def _name_by_evidence(lost: int, reply: Reply, policy: Policy, gap: float | None, otherwise: Evidence) -> Loss | None:
    """Return a loss for which the cache model has no cause."""
    if reply.miss_reason == _COMPACTED:
        return None
    if cause := _CAUSE_BY_MISS_REASON.get(reply.miss_reason):
        return Loss(cause, lost, "provider")
    if not policy.has_breakpoints and gap is not None and gap > _IDLE_SECONDS:
        return Loss(UNEXPLAINED, lost, "idle")
    if otherwise == "no prompt":
        return Loss(UNEXPLAINED, lost, otherwise)
    if not policy.has_breakpoints:
        return Loss(UNEXPLAINED, lost, "best effort")
    return Loss(UNEXPLAINED, lost, otherwise if reply.usage and reply.usage.write else "nothing cached")


def _measure_gap(call: UsageCall, earlier: UsageCall) -> float | None:
    return None if call.time is None or earlier.time is None else call.time - earlier.time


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
    usage = parent.observed if parent else None
    if not (parent and usage):
        return None
    prompt = parent.shared_prompt
    is_last_entry = prompt.policy.has_breakpoints and prompt.tokens_before(parent.cached_end) == estimated_tokens
    return usage.read + usage.write if is_last_entry or hides_markers(request) else None
