"""What a request was billed, and what it lost. No other code compares logged usage with the cache's prediction."""

from collections.abc import Iterable
from functools import lru_cache
from math import inf
from typing import Literal, NamedTuple

from msgspec import Struct

from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.usage import Usage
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


class ReplayedRequest(NamedTuple):
    """What the cache model says of a request, as it was sent or as a repair would send it."""

    predicted: Usage
    long_write: int
    is_refused: bool = False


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


def compare_replays(
    request: SimulatedRequest, account: Account, as_sent: ReplayedRequest, repaired: ReplayedRequest, density: float
) -> Bill:
    """Return how a repair would change a request's bill. It gains nothing where the usage belies the replay as sent.

    `density` is what `measure_message_density` gave for the request's agent.
    """
    logged_read = account.bill.read / account.scale
    least, most = 0.0, inf
    if account.loss and account.loss.evidence:
        most = logged_read
    elif not is_reproduced(account) and logged_read > as_sent.predicted.read:
        # The real cache had more than the log shows, as in a sample. A repair that loses nothing keeps that too.
        least = logged_read if repaired.predicted.read >= as_sent.predicted.read else 0
        as_sent = _bound_read(as_sent, logged_read, inf)
    static, total = request.shared_prompt.tokens_before(request.shared_prompt.messages_start), request.predicted.total
    static_scale = account.scale * total / max(static + density * (total - static), 1)

    def convert(replayed: ReplayedRequest) -> tuple[float, ...]:
        (read, write, uncached), long_write, _ = replayed
        ends = read, read + write, read + long_write, read + write + uncached
        read_end, write_end, long_end, end = (
            static_scale * (min(at, static) + density * max(at - static, 0)) for at in ends
        )
        return read_end, write_end - read_end, long_end - read_end, end - write_end

    before, after = convert(_bound_read(as_sent, 0, most)), convert(_bound_read(repaired, least, most))
    return Bill(*(round(new - old) for old, new in zip(before, after, strict=True)))


def measure_message_density(accounts: Iterable[tuple[SimulatedRequest, Account]]) -> float:
    """Return the billed tokens for an estimated one in the messages, relative to those in the tools and system text.

    Estimates err differently for each kind of text, and most repairs gain on one kind only. This is a least-squares fit
    to the logged totals and reads. It is 1 where they do not tell the kinds apart.
    """
    rows: list[tuple[int, int, int]] = []
    for request, account in accounts:
        static, bill = request.shared_prompt.tokens_before(request.shared_prompt.messages_start), account.bill
        counts = [(request.predicted.total, bill.read + bill.write + bill.uncached)] * account.is_observed
        counts += [(request.predicted.read, bill.read)] * (account.is_observed and is_reproduced(account))
        rows += [(min(estimate, static), max(estimate - static, 0), billed) for estimate, billed in counts]

    def dot(first: int, second: int) -> int:
        return sum(row[first] * row[second] for row in rows)

    determinant = dot(0, 0) * dot(1, 1) - dot(0, 1) ** 2
    static_fit, message_fit = (
        dot(0, 2) * dot(1, 1) - dot(1, 2) * dot(0, 1),
        dot(1, 2) * dot(0, 0) - dot(0, 2) * dot(0, 1),
    )
    is_told_apart = determinant > 0.01 * dot(0, 0) * dot(1, 1) and static_fit > 0
    return min(max(message_fit / static_fit, 2 / 3), 3 / 2) if is_told_apart else 1


def is_reproduced(account: Account) -> bool:
    """Whether the replay as sent gives about the logged usage."""
    bill = account.bill
    tolerance = (_ESTIMATE_ERROR - 1) * (bill.read + bill.write + bill.uncached)
    return abs(bill.read - account.predicted_read) <= tolerance and bool(bill.read) == bool(account.predicted_read)


def _bound_read(replayed: ReplayedRequest, least: float, most: float) -> ReplayedRequest:
    """What is no longer read is written, or sent uncached if the request writes nothing. So is the reverse."""
    (read, write, uncached), long_write, _ = replayed
    gained = round(min(max(read, least), most)) - read
    if not gained:
        return replayed
    if not write:
        gained = min(gained, uncached if read else 0) if gained > 0 else gained
        return ReplayedRequest(Usage(read + gained, 0, uncached - gained), 0)
    gained = min(gained, write)
    return ReplayedRequest(
        Usage(read + gained, write - gained, uncached), max(long_write - gained, 0) if long_write else 0
    )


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
