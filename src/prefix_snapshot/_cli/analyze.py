"""`prefix-snapshot analyze`."""

import argparse
from collections.abc import Callable
from dataclasses import replace

from prefix_snapshot._analysis.analyzer import check_min_hit_rate, prepare_for_report
from prefix_snapshot._analysis.config import Config
from prefix_snapshot._analysis.engine import AnalysisContext, Engine
from prefix_snapshot._cli.output import check_reports, complain, publish
from prefix_snapshot._cli.progress import Progress
from prefix_snapshot._logs import LogFile, SkippedInput, count_without_prompt, find_log_files, read_file
from prefix_snapshot._logs.ordering import in_order_of_start, once_each
from prefix_snapshot._report.model import Report


def run(options: argparse.Namespace, config: Config) -> int:
    tally = SkippedInput()
    files = find_log_files(options.files, tally)
    check_reports(options.report, (file.path for file in files))
    report, context = Report(skipped=tally.skipped), AnalysisContext(config)
    shows_breakpoints = options.format == "json" or bool(options.report)
    with Progress(files, "analyzing") as progress:
        for file in files:
            engine = _fed(Engine(file.path, context, folding=True), file, tally, progress.advance)
            report.findings += engine.findings
            report.requests += engine.rows(with_breakpoints=shows_breakpoints)
            report.notes += sorted(engine.notes.difference(report.notes))
            # It is most of the memory, and rendering needs some too.
            del engine
    if not report.requests:
        complain(tally.unreadable or [f"{', '.join(options.files)}: nothing to check: {_why_empty(tally)}"])
        return 2
    report.findings = prepare_for_report([*report.findings, *check_min_hit_rate(report, config)], config)
    if options.strict:
        report.findings = [replace(found, severity="error") for found in report.findings]
    report.notes += [f"not checked: {problem}" for problem in tally.unreadable]
    status = publish(report, options)
    complain(tally.unreadable)
    return 2 if tally.unreadable else status


def _fed(engine: Engine, file: LogFile, tally: SkippedInput, on_progress: Callable[[int], None]) -> Engine:
    own = SkippedInput()
    for entry in in_order_of_start(once_each(read_file(file, own, on_progress), own)):
        before = len(engine.requests)
        engine.add(entry.exchange)
        if len(engine.requests) == before:
            count_without_prompt(entry, file, own)
    if file.named and not (engine.requests or own.unreadable):
        why = engine.findings[0].message if engine.findings else _why_empty(own)
        own.unreadable.append(f"{file.path}:1: nothing to check: {why}")
    tally.skipped += own.skipped
    tally.unreadable += own.unreadable
    return engine


def _why_empty(tally: SkippedInput) -> str:
    reasons = ", ".join(f"{reason}: {count:,}" for reason, count in tally.skipped.most_common())
    return "it is empty, or holds no LLM request" + (f" (skipped {reasons})" if reasons else "")
