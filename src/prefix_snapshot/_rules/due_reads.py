"""The requests for which the cache model predicts a read, and whose logged usage can confirm it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from prefix_snapshot._replay.accounting import measure_promised_read
from prefix_snapshot._replay.request import SimulatedRequest

_ROUTES_BY_KEY = re.compile(r"//(?:[\w-]+\.)*(?:fireworks|x)\.ai[:/]")


class DueRead(NamedTuple):
    request: SimulatedRequest
    due: int
    read: int


def list_due_reads(requests: Sequence[SimulatedRequest]) -> list[list[DueRead]]:
    """Return the due reads of each cache, in order. A mock's usage, the same for every request, is left out."""
    by_cache = defaultdict(list)
    for request in requests:
        if request.predicted.read and (usage := request.observed) and (due := measure_promised_read(request)):
            by_cache[request.timing.partition, request.shared_prompt.model].append(DueRead(request, due, usage.read))
    return [reads for reads in by_cache.values() if not _is_stub(reads)]


def lacks_routing_key(request: SimulatedRequest) -> bool:
    """Whether the host sends a request without a key to any replica, and the request is known to have none."""
    prompt = request.shared_prompt
    return (
        prompt.has_affinity_header is False
        and not prompt.routing_key
        and bool(_ROUTES_BY_KEY.search(request.reply.terms.url))
    )


def _is_stub(reads: list[DueRead]) -> bool:
    sizes = [each.request.predicted.total for each in reads]
    return len({each.request.reply.usage for each in reads}) == 1 and max(sizes) > 1.01 * min(sizes)
