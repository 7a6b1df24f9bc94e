"""Puts calls that were logged as they ended back into the order in which they started."""

from collections.abc import Iterable, Iterator
from heapq import heappop, heappush

from prefix_snapshot._traces.reading import Entry

_LONGEST_CALL = 600
_HELD_BYTES = 4 << 20


def in_order_of_start(entries: Iterable[Entry]) -> Iterator[Entry]:
    """An entry without a duration keeps its place: its time is a coarse one, such as a cassette's."""
    held: list[tuple[float, int, int, Entry]] = []
    for index, entry in enumerate(entries):
        time, offset = entry.exchange.time, entry.offset
        if time is None or offset is None or entry.exchange.duration is None:
            while held:
                yield heappop(held)[-1]
            yield entry
            continue
        heappush(held, (time, index, offset, entry))
        while time - held[0][0] > _LONGEST_CALL or offset - held[0][2] > _HELD_BYTES:
            yield heappop(held)[-1]
    yield from (entry for *_, entry in sorted(held))
