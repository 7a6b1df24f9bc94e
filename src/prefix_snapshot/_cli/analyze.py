"""`prefix-snapshot analyze`."""

import argparse
from contextlib import nullcontext
from dataclasses import replace

from prefix_snapshot._analysis.analyzer import check_min_hit_rate, prepare_for_report
from prefix_snapshot._analysis.config import Config
from prefix_snapshot._analysis.engine import AnalysisContext, Engine
from prefix_snapshot._cli.output import check_reports, complain, publish
from prefix_snapshot._cli.progress import show_progress
from prefix_snapshot._logs import LogFile, SkippedInput, find_log_files
from prefix_snapshot._logs.chunks import FileChunk, OnProgress
from prefix_snapshot._logs.pipes import spool_pipes
from prefix_snapshot._logs.rows import parse_field_paths
from prefix_snapshot._logs.stream import LogStream, collect_garbage_rarely, consume_in_order
from prefix_snapshot._report.model import Report


@collect_garbage_rarely()
def run(options: argparse.Namespace, config: Config) -> int:
    skipped = SkippedInput()
    files = find_log_files(options.files, skipped, parse_field_paths(options.field))
    check_reports(options.report, (file.path for file in files))
    report, context = Report(skipped=skipped.skipped), AnalysisContext(config)
    shows_breakpoints = options.format == "json" or bool(options.report)
    with spool_pipes(files, skipped) as files, show_progress(files, "analyzing") as on_progress:
        for file in files:
            engine = _analyze_file(file, context, skipped, on_progress)
            report.findings += engine.findings
            report.requests += engine.rows(with_breakpoints=shows_breakpoints)
            report.notes += sorted(engine.notes.difference(report.notes))
            # The engine holds most of the memory, and rendering needs some too.
            del engine
    if not report.requests:
        complain(skipped.unreadable or [f"{', '.join(options.files)}: nothing to check: {_explain_empty(skipped)}"])
        return 2

    report.findings = prepare_for_report([*report.findings, *check_min_hit_rate(report.predicted, config)], config)
    if options.strict:
        report.findings = [replace(finding, severity="error") for finding in report.findings]
    report.notes += [f"not checked: {problem}" for problem in skipped.unreadable]
    status = publish(report, options)
    complain(skipped.unreadable)
    return 2 if skipped.unreadable else status


def _analyze_file(file: LogFile, context: AnalysisContext, skipped: SkippedInput, on_progress: OnProgress) -> Engine:
    """Return an engine that started from a cold cache and was fed the file. What it left out is added to `skipped`."""

    def feed(chunks: list[FileChunk], on_progress: OnProgress) -> tuple[Engine, SkippedInput]:
        engine = Engine(file.path, context, shares_prompts=True)
        stream = LogStream(chunks, on_progress, repeat_window=0)
        for batch in stream.read_batches():
            outcomes = iter(engine.simulate_all([entry.exchange for _, entry in batch if entry.exchange.model is None]))
            for position, entry in batch:
                outcome = next(outcomes) if entry.exchange.model is None else []
                engine.check(entry.exchange, outcome)
                if not (isinstance(outcome, list) and outcome):
                    stream.skip_without_prompt(position, entry)
        return engine, SkippedInput(stream.left_out.skipped, stream.left_out.list_problems([file]))

    engine, left_out = consume_in_order([file], feed, "analyzing", lambda activity: nullcontext(on_progress))
    if file.named and not (engine.requests or left_out.unreadable):
        why = engine.findings[0].message if engine.findings else _explain_empty(left_out)
        left_out.unreadable.append(f"{file.path}:1: nothing to check: {why}")
    skipped.skipped += left_out.skipped
    skipped.unreadable += left_out.unreadable
    return engine


def _explain_empty(skipped: SkippedInput) -> str:
    reasons = ", ".join(f"{reason}: {count:,}" for reason, count in skipped.skipped.most_common())
    return "it is empty, or holds no LLM request" + (f" (skipped {reasons})" if reasons else "")
