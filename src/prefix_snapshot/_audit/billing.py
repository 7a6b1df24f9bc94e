"""What one request was billed: its usage where the log has it, and else the cache model's estimate."""

from functools import lru_cache

from prefix_snapshot._core.bill import Bill
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._providers.models import UNKNOWN_WITH_MARKERS, policy_for
from prefix_snapshot._providers.policy import LONG_TTLS
from prefix_snapshot._replay.request import SimulatedRequest


def observed(request: SimulatedRequest) -> Usage | None:
    """None also where the usage has no field for cached tokens."""
    return request.reply.usage if request.reply.reports_cache_reads else None


def scale_of(request: SimulatedRequest) -> float:
    """Real tokens for each estimated one."""
    usage, estimate = request.reply.usage, sum(request.predicted)
    return sum(usage) / estimate if usage and estimate else 1


def billed(request: SimulatedRequest, scale: float) -> Bill:
    usage = observed(request)
    if usage is None:
        read, write = round(request.predicted.read * scale), round(request.predicted.write * scale)
        usage = Usage(read, write, max(sum(request.reply.usage or request.predicted) - read - write, 0))
    read, write, uncached = usage
    long_write = 0
    for point in request.breakpoints:
        if point.ttl in LONG_TTLS:
            is_last = point.position == request.cached_end
            long_write = (
                write
                if is_last
                else min(max(round(request.prompt.tokens_before(point.position) * scale) - read, 0), write)
            )
    return Bill(read, write, long_write, uncached)


def excess(bill: Bill, lost: int) -> Bill:
    """The lost tokens are the first that were not read, and long-lived writes come first in a prompt."""
    write = min(lost, bill.write)
    return Bill(-lost, write, min(write, bill.long_write), lost - write)


def hides_markers(request: SimulatedRequest) -> bool:
    """Whether the log has dropped markers that decide what the model caches."""
    return request.prompt.approximate and _takes_markers(request.prompt.model)


@lru_cache(maxsize=256)
def _takes_markers(model: str) -> bool:
    return policy_for(model, UNKNOWN_WITH_MARKERS).has_breakpoints
