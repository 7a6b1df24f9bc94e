"""Requests and declarations as rows of a report."""

from prefix_snapshot._report.model import BreakpointMark, Invalidation, RequestRow
from prefix_snapshot._rules.review import Review
from prefix_snapshot._store.records import Declaration


def request_rows(review: Review, *, with_breakpoints: bool = True) -> list[RequestRow]:
    rows = []
    for step in review.steps:
        prompt = step.prompt
        points = step.breakpoints if with_breakpoints else ()
        marks = [BreakpointMark(prompt.path(end - 1), prompt.tokens(end), ttl) for end, ttl, _ in points]
        place = review.source, step.number, review.conversations[step]
        usage = step.predicted, step.reply.usage
        rows.append(RequestRow(*place, prompt.limits.provider, prompt.model, *usage, tuple(marks)))
    return rows


def invalidation_row(declaration: Declaration) -> Invalidation:
    names = dict.fromkeys(change.name for change in declaration.changes)
    return Invalidation(declaration.reason, tuple(names), declaration.date)
