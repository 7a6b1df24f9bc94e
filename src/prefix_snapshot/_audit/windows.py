"""Runs an audit as one window of time, or as several windows on as many workers."""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate, pairwise
from math import inf
from pathlib import Path

from prefix_snapshot._audit.settings import AuditSettings
from prefix_snapshot._audit.window import AuditTotals, Window, audit_window
from prefix_snapshot._audit.workers import Workers
from prefix_snapshot._logs import LogFile
from prefix_snapshot._logs.chunks import USUAL_LAG, FileChunk, OnProgress, survey_chunk, survey_files
from prefix_snapshot._logs.stream import ShowProgress, TimeSpan, collect_garbage_rarely, consume_in_order
from prefix_snapshot._plan.sampling import draw_samples
from prefix_snapshot._plan.search import AgentPlan, plan_agent
from prefix_snapshot._plan.steps import TRIM


@collect_garbage_rarely()
def plan_agents(files: list[LogFile], settings: AuditSettings, show_progress: ShowProgress) -> tuple[AgentPlan, ...]:
    """This runs in one process, ahead of the windows, so that all of them replay the same steps."""

    def plan(chunks: list[FileChunk], on_progress: OnProgress) -> tuple[AgentPlan, ...]:
        samples = draw_samples(chunks, on_progress, settings.horizon, settings.lifetime)
        return tuple(plan_agent(sample, settings.lifetime) for sample in samples)

    return consume_in_order(files, plan, "planning", show_progress)


def audit_in_one_job(files: list[LogFile], settings: AuditSettings, show_progress: ShowProgress) -> AuditTotals:
    def audit(chunks: list[FileChunk], on_progress: OnProgress) -> AuditTotals:
        return audit_window(Window(settings, chunks), on_progress)

    return consume_in_order(files, audit, "auditing", show_progress)


def audit_on_workers(
    files: list[LogFile], settings: AuditSettings, show_progress: ShowProgress, workers: Workers
) -> AuditTotals:
    # A cluster's workers have a working folder of their own.
    absolute = [file if file.url else file._replace(path=str(Path(file.path).absolute())) for file in files]
    with show_progress("sorting") as on_progress:
        chunks = survey_files(absolute, lambda unsurveyed: workers.map(survey_chunk, unsurveyed, on_progress))
    with show_progress("auditing") as on_progress:
        totals, *later_totals = workers.map(audit_window, _cut_windows(chunks, settings, workers.count), on_progress)
    for later in later_totals:
        totals.merge(later)
    for number, problem in enumerate(totals.left_out.problems):
        message = problem.message.replace(absolute[problem.file_index].path, files[problem.file_index].path, 1)
        totals.left_out.problems[number] = problem._replace(message=message)
    return totals


def _cut_windows(chunks: list[FileChunk], settings: AuditSettings, count: int) -> list[Window]:
    """Return up to `count` windows with about as many requests in each."""
    requests: Counter[int] = Counter()
    for chunk in chunks:
        requests.update(chunk.requests_per_minute)
    minutes = sorted(requests)
    requests_before = [*accumulate((requests[minute] for minute in minutes), initial=0)]
    cuts = {bisect_left(requests_before, requests_before[-1] * part / count) for part in range(1, count)}
    # A call without a prompt is compared with its conversation's last, however long ago that was.
    # Where a history is trimmed depends on all of its conversation too.
    is_trimmed = any(step.change == TRIM for plan in settings.plans or () for step in plan.steps)
    cuts = set() if is_trimmed or any(chunk.has_usage_calls for chunk in chunks) else cuts
    borders = sorted(60.0 * minutes[cut] for cut in cuts if 0 < cut < len(minutes))
    windows = []
    for start, end in pairwise([-inf, *borders, inf]):
        # A little more than a horizon, because the first requests of a cold cache renew less than they really did.
        warm_from = start - settings.horizon - USUAL_LAG
        needed = [chunk for chunk in chunks if warm_from <= chunk.latest and chunk.earliest < end]
        windows.append(Window(settings, needed, TimeSpan(warm_from, start, end)))
    return windows
