"""Runs an audit as one stream, or as windows of time on several workers."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from itertools import accumulate, pairwise
from math import inf
from pathlib import Path

from prefix_snapshot._audit.merging import OutOfOrder
from prefix_snapshot._audit.pieces import FileChunk, OnProgress, is_pipe, presumed, survey, surveyed
from prefix_snapshot._audit.window import AuditSettings, Outcome, Window, audit_window
from prefix_snapshot._audit.workers import Workers
from prefix_snapshot._logs import LogFile

Phase = Callable[[str], AbstractContextManager[OnProgress]]
"""Shows the progress of one pass over the files."""


def in_one_job(files: list[LogFile], settings: AuditSettings, phase: Phase) -> Outcome:
    """A log that is nearly in order is read once. Any other is surveyed, and read again."""
    with suppress(OutOfOrder), phase("auditing") as advance:
        return audit_window(Window(settings, presumed(files)), advance, may_restart=not any(map(is_pipe, files)))
    with phase("sorting") as advance:
        pieces = surveyed(files, lambda parts: [survey(part, advance) for part in parts])
    with phase("auditing") as advance:
        return audit_window(Window(settings, pieces), advance)


def on_workers(files: list[LogFile], settings: AuditSettings, phase: Phase, workers: Workers) -> Outcome:
    # A cluster's workers have a current folder of their own.
    anchored = [file if file.url else file._replace(path=str(Path(file.path).absolute())) for file in files]
    with phase("sorting") as advance:
        pieces = surveyed(anchored, lambda parts: workers.map(survey, parts, advance))
    windows = _windows(pieces, settings, workers.count)
    with phase("auditing") as advance:
        outcome, *later = workers.map(audit_window, windows, advance)
    for each in later:
        outcome.add(each)
    outcome.problems = [
        (order, problem.replace(anchored[order[0]].path, files[order[0]].path, 1))
        for order, problem in outcome.problems
    ]
    return outcome


def _windows(pieces: list[FileChunk], settings: AuditSettings, count: int) -> list[Window]:
    """With about as many requests in each."""
    requests: Counter[int] = Counter()
    for piece in pieces:
        requests.update(piece.minutes)
    minutes = sorted(requests)
    before = [*accumulate((requests[minute] for minute in minutes), initial=0)]
    cuts = {bisect_left(before, before[-1] * part / count) for part in range(1, count)}
    borders = sorted(60.0 * minutes[cut] for cut in cuts if 0 < cut < len(minutes))
    windows = [Window(settings, [], start, end) for start, end in pairwise([-inf, *borders, inf])]
    return [
        replace(
            window, pieces=[each for each in pieces if window.warm_from <= each.latest and each.earliest < window.end]
        )
        for window in windows
    ]
