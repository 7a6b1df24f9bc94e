"""Turns calls as they were logged, when they ended, into calls as they were sent."""

from bisect import insort
from collections import deque
from collections.abc import Iterable, Iterator
from operator import itemgetter

from prefix_snapshot._logs.reading import LogEntry
from prefix_snapshot._logs.skipped import SECOND_SPAN, SkippedInput

_LONGEST_CALL = 600
_HELD_BYTES = 16 << 20
_HELD_WHILE_IN_ORDER = 1 << 19
"""Lines that wait longer fall out of the processor's cache."""


def once_each(entries: Iterable[LogEntry], tally: SkippedInput) -> Iterator[LogEntry]:
    """A framework's span ends after that of the SDK below it, and may be exported in a later line."""
    seen = set()
    for entry in entries:
        if reply_id := entry.exchange.reply_id:
            if entry.exchange.approximate and reply_id in seen:
                tally.skipped[SECOND_SPAN] += 1
                continue
            seen.add(reply_id)
        yield entry


def in_order_of_start(entries: Iterable[LogEntry]) -> Iterator[LogEntry]:
    """An entry without a duration keeps its place: its time is a coarse one, such as a cassette's."""
    held: deque[tuple[float, int, LogEntry]] = deque()
    room = _HELD_WHILE_IN_ORDER
    for entry in entries:
        time, offset = entry.exchange.time, entry.offset
        if time is None or offset is None or entry.exchange.duration is None:
            while held:
                yield held.popleft()[2]
            yield entry
            continue
        if held and time < held[-1][0]:
            insort(held, (time, offset, entry), key=itemgetter(0))
            room = _HELD_BYTES
        else:
            held.append((time, offset, entry))
        while time - held[0][0] > _LONGEST_CALL or offset - held[0][1] > room:
            yield held.popleft()[2]
    yield from (entry for *_, entry in held)
