"""How the commands that check something take their output options, and end."""

import argparse
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._report import github, json_report, terminal
from prefix_snapshot._report.cost import price_report
from prefix_snapshot._report.files import check_destination, write_report
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Report
from prefix_snapshot._rules.catalog import may_quote_turn


def check_reports(reports: Iterable[Path], inputs: Iterable[str]) -> None:
    """Before any work is done."""
    sources = {Path(each).resolve() for each in inputs} if reports else set()
    for path in reports:
        check_destination(path)
        if path.resolve() in sources:
            raise InputError(f"cannot write the report {path}: it is one of the files to read")


def publish(report: Report, options: argparse.Namespace) -> int:
    """Returns the exit status."""
    price_report(report)
    output = json_report.render(report) if options.format == "json" else terminal.render(report, options.verbose)
    print(output, flush=True)
    for path in options.report:
        write_report(report, path)
    # A job's summary is read by people who may not read the logs that were analysed.
    findings = [replace(each, excerpt=None) if may_quote_turn(each) else each for each in report.findings]
    # The runner reads commands from both streams, and JSON must stay alone on its own.
    github.publish(replace(report, findings=findings), lambda line: print(line, file=sys.stderr), Path.cwd())
    return 1 if report.errors else 0


def complain(problems: Iterable[str]) -> None:
    for problem in problems:
        print(f"prefix-snapshot: {escape_for_log(problem)}", file=sys.stderr)
