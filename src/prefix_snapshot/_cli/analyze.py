"""`prefix-snapshot analyze`."""

from prefix_snapshot._analysis.engine import Engine
from prefix_snapshot._cli.progress import Progress
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._report.model import Report
from prefix_snapshot._traces import read_exchanges


def analyze(paths: list[str]) -> Report:
    report = Report()
    with Progress(paths) as progress:
        for path in dict.fromkeys(paths):
            engine = Engine(path)
            for exchange in read_exchanges(path, progress.advance):
                engine.add(exchange)
            if not engine.steps:
                why = engine.findings[0].message if engine.findings else "it is empty, or holds no LLM request"
                raise InputError(f"{path}:1: nothing to check: {why}")
            report.findings += engine.findings
            report.requests += engine.rows()
            report.notes += sorted(engine.notes.difference(report.notes))
    return report
