"""`prefix-snapshot analyze`."""

import argparse
from collections.abc import Callable
from dataclasses import replace

from prefix_snapshot._analysis.analyzer import low_hit_rate, presentable
from prefix_snapshot._analysis.config import Config
from prefix_snapshot._analysis.engine import Criteria, Engine
from prefix_snapshot._cli.output import check_reports, complain, publish
from prefix_snapshot._cli.progress import Progress
from prefix_snapshot._report.model import Report
from prefix_snapshot._traces import File, Tally, count_unused, files_at, read_file
from prefix_snapshot._traces.ordering import in_order_of_start, once_each


def run(options: argparse.Namespace, config: Config) -> int:
    tally = Tally()
    files = files_at(options.files, tally)
    check_reports(options.report, (file.path for file in files))
    report, criteria = Report(skipped=tally.skipped), Criteria(config)
    shows_breakpoints = options.format == "json" or bool(options.report)
    with Progress(files, "analyzing") as progress:
        for file in files:
            engine = _fed(Engine(file.path, criteria, folding=True), file, tally, progress.advance)
            report.findings += engine.findings
            report.requests += engine.rows(with_breakpoints=shows_breakpoints)
            report.notes += sorted(engine.notes.difference(report.notes))
            # It is most of the memory, and rendering needs some too.
            del engine
    if not report.requests:
        complain(tally.unreadable or [f"{', '.join(options.files)}: nothing to check: {_why_empty(tally)}"])
        return 2
    report.findings = presentable([*report.findings, *low_hit_rate(report, config)], config)
    if options.strict:
        report.findings = [replace(found, severity="error") for found in report.findings]
    report.notes += [f"not checked: {problem}" for problem in tally.unreadable]
    status = publish(report, options)
    complain(tally.unreadable)
    return 2 if tally.unreadable else status


def _fed(engine: Engine, file: File, tally: Tally, on_progress: Callable[[int], None]) -> Engine:
    own = Tally()
    for entry in in_order_of_start(once_each(read_file(file, own, on_progress), own)):
        before = len(engine.steps)
        engine.add(entry.exchange)
        if len(engine.steps) == before:
            count_unused(entry, file, own)
    if file.named and not (engine.steps or own.unreadable):
        why = engine.findings[0].message if engine.findings else _why_empty(own)
        own.unreadable.append(f"{file.path}:1: nothing to check: {why}")
    tally.skipped += own.skipped
    tally.unreadable += own.unreadable
    return engine


def _why_empty(tally: Tally) -> str:
    reasons = ", ".join(f"{reason}: {count:,}" for reason, count in tally.skipped.most_common())
    return "it is empty, or holds no LLM request" + (f" (skipped {reasons})" if reasons else "")
