"""`prefix-snapshot audit`."""

import argparse
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from prefix_snapshot._analysis.config import Config
from prefix_snapshot._audit.rewritten_log import write_rewritten_log
from prefix_snapshot._audit.settings import AuditSettings
from prefix_snapshot._audit.snapshot_match import GuardedPrefixes
from prefix_snapshot._audit.summary import summarize
from prefix_snapshot._audit.window import AuditTotals
from prefix_snapshot._audit.windows import audit_in_one_job, audit_on_workers, plan_agents
from prefix_snapshot._audit.workers import connect_to_cluster, start_processes
from prefix_snapshot._cli.output import check_reports, complain
from prefix_snapshot._cli.progress import show_progress
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._cost.profile import FILE_NAME, render_profile
from prefix_snapshot._logs import LogFile, SkippedInput, find_log_files
from prefix_snapshot._logs.pipes import spool_pipes
from prefix_snapshot._logs.rows import parse_field_paths
from prefix_snapshot._logs.stream import consume_in_order
from prefix_snapshot._report.audit import json_report, metrics, terminal, wording
from prefix_snapshot._report.audit.files import write_report
from prefix_snapshot._report.audit.model import Audit
from prefix_snapshot._report.files import check_writable, write_text
from prefix_snapshot._report.number_formats import format_percent
from prefix_snapshot._report.text import truncate_lines
from prefix_snapshot._text import format_duration, pluralize

_HORIZON = 3600.0
_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) *(s|m|min|h|d|)")
_MOST_JOBS = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0, or 1 below --min-hit-rate, or 2 if a file was unreadable or nothing was checked."
    add = parser.add_argument
    add("files", nargs="+", metavar="PATH", help="a log, a folder, a URL or -; all share one cache")
    add("--format", type=str.lower, choices=("text", "json"), default="text", help="what to print")
    purpose = "also write a .json, .md, .html or .prom file; repeatable"
    add("--report", type=Path, action="append", default=[], metavar="PATH", help=purpose)
    add("--snapshots", type=Path, metavar="DIR", help="compare production's prefixes with this store")
    add("--save-traffic", action="store_true", help="write the traffic's shape into that store, to price changes")
    plan = parser.add_mutually_exclusive_group()
    plan.add_argument("--no-plan", action="store_true", help="leave the plan out, for speed")
    plan.add_argument("--rewrite", type=Path, metavar="PATH", help="write the log as the plans would have sent it")
    add("--show-turns", action="store_true", help="quote messages, which may hold what customers wrote")
    add("--ttl", type=_parse_duration, metavar="DURATION", help="the lifetime where a request names none, such as 5m")
    purpose = "how far back a request can have paid for an entry (default: 1h, or --ttl if that is longer)"
    add("--horizon", type=_parse_duration, metavar="DURATION", help=purpose)
    add("--min-hit-rate", type=_parse_rate, metavar="R", help="exit 1 below this share, such as 0.8")
    add("--otlp", metavar="URL", help="export the figures to this OTLP/HTTP collector")
    add("--jobs", type=_parse_jobs, metavar="N", help="audit N windows of time at once")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def run(options: argparse.Namespace, config: Config) -> int:
    endpoint = None if options.otlp is None else metrics.parse_endpoint(options.otlp)
    audit = _audit(options, config)
    complain(audit.unreadable)
    print((json_report if options.format == "json" else terminal).render(audit), flush=True)
    for path in options.report:
        write_report(audit, path)
    if not audit.traffic.requests:
        reasons = f" (skipped: {wording.describe_skipped(audit)})" if audit.skipped else ""
        complain([] if audit.unreadable else [f"nothing to check: no LLM request was found{reasons}"])
        return 2
    if endpoint:
        metrics.export(audit, endpoint)
    minimum = config.min_hit_rate if options.min_hit_rate is None else options.min_hit_rate
    rate = audit.traffic.hit_rate or 0
    if is_low := minimum is not None and rate < minimum:
        complain([f"the hit rate is {format_percent(rate)}, and the minimum is {format_percent(minimum)}"])
    return 2 if audit.unreadable else int(is_low)


def _audit(options: argparse.Namespace, config: Config) -> Audit:
    if options.save_traffic and not options.snapshots:
        raise InputError("--save-traffic needs --snapshots DIR, the store in which the profile is kept")
    files = find_log_files(options.files, skipped := SkippedInput(), parse_field_paths(options.field))
    check_reports(options.report, [file.path for file in files if file.named])
    if options.rewrite:
        _check_rewrite_path(options.rewrite, files, options.report)
    # An earlier run may have left its report among the logs.
    reports = {path.resolve() for path in options.report}
    files = [file for file in files if not reports or Path(file.path).resolve() not in reports]
    guarded = GuardedPrefixes(options.snapshots) if options.snapshots else None
    horizon = options.horizon or max(_HORIZON, options.ttl or 0)
    settings = AuditSettings(config, horizon, options.ttl, guarded, options.show_turns, options.save_traffic)

    with spool_pipes(files, skipped) as files:
        progress = partial(show_progress, files)
        if not options.no_plan:
            settings = replace(settings, plans=plan_agents(files, settings, progress))
        totals = _add_up(files, settings, options)
        audit = summarize(totals, files, skipped, settings)
        if options.rewrite and audit.traffic.requests:
            planned = [number for number, agent in (audit.agents_by_number or {}).items() if agent.plan]
            write = partial(write_rewritten_log, options.rewrite, settings=settings, planned=planned)
            consume_in_order(files, write, "rewriting", progress)
            audit.notes.append(
                f"Wrote {options.rewrite}. It has the calls whose prompts were logged, without their usage."
            )
    if guarded and options.save_traffic and audit.traffic.requests:
        if audit.unreadable:
            audit.notes.append("No traffic was saved, because a part of the log could not be read.")
        else:
            audit.notes.extend(_save_traffic(totals, guarded, options.snapshots / FILE_NAME))
    return audit


def _check_rewrite_path(path: Path, files: list[LogFile], reports: list[Path]) -> None:
    check_writable(path)
    inputs = [Path("/dev/stdin" if file.path == "-" else file.path) for file in files if not file.url]
    is_input = path.exists() and any(other.exists() and path.samefile(other) for other in inputs)
    if is_input or any(file.url.endswith(str(path.resolve())) for file in files):
        raise InputError(f"cannot write {path}: it is one of the files to read")
    if path.resolve() in map(Path.resolve, reports) or (path.exists() and not path.is_file()):
        raise InputError(f"cannot write {path}: --rewrite needs an ordinary file of its own")


def _add_up(files: list[LogFile], settings: AuditSettings, options: argparse.Namespace) -> AuditTotals:
    progress = partial(show_progress, files)
    is_parallel = options.scheduler is not None or (options.jobs or 1) > 1
    if is_parallel and any(file.spool for file in files):
        complain(["other processes cannot read a pipe, so this audit runs as one job"])
    elif is_parallel:
        jobs, scheduler = options.jobs, options.scheduler
        with start_processes(jobs) if scheduler is None else connect_to_cluster(scheduler, jobs) as workers:
            return audit_on_workers(files, settings, progress, workers)
    return audit_in_one_job(files, settings, progress)


def _save_traffic(totals: AuditTotals, guarded: GuardedPrefixes, path: Path) -> Iterator[str]:
    """Write the profile, and yield notes on it."""
    profile, left_out = totals.shapes.build_profile(guarded.names)
    write_text(path, render_profile(profile))
    prefixes = pluralize(len(profile.prefixes), "prefix", "prefixes")
    yield f"Wrote {path}, with {format_duration(profile.seconds)} of traffic for {prefixes}. Commit it."
    if profile.seconds < _UNITS["d"]:
        yield "Monthly costs will take that traffic to go on around the clock. A whole week's log gives truer ones."
    if left_out:
        yield f"To keep it small, the rarest prefixes were left out: {', '.join(truncate_lines(left_out))}."


def _parse_duration(text: str) -> float:
    match = _DURATION.fullmatch(text.strip().lower())
    if not (match and float(match[1])):
        raise argparse.ArgumentTypeError(f"{text!r} is not a duration above zero, such as 90s, 5m, 1h or 7d")
    return float(match[1]) * _UNITS[match[2]]


def _parse_rate(text: str) -> float:
    if not (re.fullmatch(r"\d*\.?\d+", text.strip()) and float(text) <= 1):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 1, such as 0.8")
    return float(text)


def _parse_jobs(text: str) -> int:
    if not (re.fullmatch(r"\d{1,4}", text.strip()) and 1 <= int(text) <= _MOST_JOBS):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {_MOST_JOBS}")
    return int(text)
