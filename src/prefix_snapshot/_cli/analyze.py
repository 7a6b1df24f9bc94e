"""`prefix-snapshot analyze`."""

from prefix_snapshot._cli.progress import Progress
from prefix_snapshot._errors import InputError
from prefix_snapshot._report.model import Report
from prefix_snapshot._report.rows import request_rows
from prefix_snapshot._rules.review import Review
from prefix_snapshot._traces import read_entries


def analyze(paths: list[str]) -> Report:
    report = Report()
    with Progress(paths) as progress:
        for path in dict.fromkeys(paths):
            review = Review(path)
            for exchange, test in read_entries(path, progress.advance):
                review.add(exchange, test=test)
            if not review.steps:
                why = review.findings[0].message if review.findings else "it is empty, or holds no LLM request"
                raise InputError(f"{path}:1: nothing to check: {why}")
            report.findings += review.findings
            report.requests += request_rows(review)
            report.notes += sorted(review.notes.difference(report.notes))
    return report
