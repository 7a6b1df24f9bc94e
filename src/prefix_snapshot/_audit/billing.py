"""What one request was billed: its usage where the log has it, and else the cache model's estimate."""

from functools import lru_cache

from prefix_snapshot._audit.totals import Bill
from prefix_snapshot._cache.step import Step
from prefix_snapshot._core.usage import Usage
from prefix_snapshot._providers.models import UNKNOWN_WITH_MARKERS, policy_of
from prefix_snapshot._providers.policy import LONG_TTLS
from prefix_snapshot._providers.route import route_of


def observed(step: Step) -> Usage | None:
    """None also where the usage has no field for cached tokens."""
    return step.reply.usage if step.reply.counts_reads else None


def scale_of(step: Step) -> float:
    """Real tokens for each estimated one."""
    usage, estimate = step.reply.usage, sum(step.predicted)
    return sum(usage) / estimate if usage and estimate else 1


def billed(step: Step, scale: float) -> Bill:
    usage = observed(step)
    if usage is None:
        read, write = round(step.predicted.read * scale), round(step.predicted.write * scale)
        usage = Usage(read, write, max(sum(step.reply.usage or step.predicted) - read - write, 0))
    read, write, uncached = usage
    long_write = 0
    for point in step.breakpoints:
        if point.ttl in LONG_TTLS:
            is_last = point.position == step.cached_end
            long_write = (
                write if is_last else min(max(round(step.prompt.tokens(point.position) * scale) - read, 0), write)
            )
    return Bill(read, write, long_write, uncached)


def excess(bill: Bill, lost: int) -> Bill:
    """The lost tokens are the first that were not read, and long-lived writes come first in a prompt."""
    write = min(lost, bill.write)
    return Bill(-lost, write, min(write, bill.long_write), lost - write)


def hides_markers(step: Step) -> bool:
    """Whether the log has dropped markers that decide what the model caches."""
    return step.prompt.approximate and _takes_markers(step.prompt.model)


@lru_cache(maxsize=256)
def _takes_markers(model: str) -> bool:
    return policy_of(model, UNKNOWN_WITH_MARKERS, route_of("")).has_breakpoints
