"""The `prefix-snapshot` command. It exits 0 when clean, 1 on an error finding, and 2 when it could not check."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from prefix_snapshot._cli.analyze import analyze
from prefix_snapshot._cli.explain import explain
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._report import github, json_report, text
from prefix_snapshot._report.cost import priced
from prefix_snapshot._report.files import check_destination, write_report
from prefix_snapshot._report.inert import inert


def process() -> int:
    """Nearly all that the command builds lives until it exits, so looking for garbage is a third of its time wasted."""
    gc.set_threshold(1_000_000)
    # Once it has freed a block this large, glibc reuses memory for long lines, where it would map fresh pages for each.
    bytes(30 << 20)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(options)
    except InputError as error:
        print(f"prefix-snapshot: {inert(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2


def _run(options: argparse.Namespace) -> int:
    if options.command == "explain":
        print(explain(options.rule))
        return 0
    if options.command == "declare":
        from prefix_snapshot._cli.gate import declare

        print(declare(options.base, options.reason))
        return 0
    for path in options.report:
        check_destination(path)
        if any(path.resolve() == Path(file).resolve() for file in options.files):
            raise InputError(f"cannot write the report {path}: it is one of the files to read")
    if options.command == "analyze":
        report = analyze(options.files)
    else:
        from prefix_snapshot._cli.gate import gate

        report = gate(options.base, options.files)
    report.findings = [*map(priced, report.findings)]
    print(json_report.render(report) if options.format == "json" else text.render(report), flush=True)
    for path in options.report:
        write_report(report, path)
    # The runner reads commands from both streams, and JSON must stay alone on its own.
    github.publish(report, lambda line: print(line, file=sys.stderr), Path.cwd())
    return 1 if report.errors else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="prefix-snapshot",
        description="Check that LLM requests keep their provider's prompt cache.",
        epilog="Exit status: 0 clean, 1 an error finding, 2 could not check.",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    output = argparse.ArgumentParser(add_help=False)
    output.add_argument("--format", type=str.lower, choices=("text", "json"), default="text", help="what to print")
    report_help = "also write a .json, .md, .html or .prom file; repeatable"
    output.add_argument("--report", type=Path, action="append", default=[], metavar="PATH", help=report_help)
    base = argparse.ArgumentParser(add_help=False)
    base.add_argument("--base", required=True, metavar="REF", help="the branch to merge into, such as origin/main")

    command = commands.add_parser("analyze", parents=[output], help="run the rules on traces or VCR cassettes")
    command.add_argument("files", nargs="+", metavar="FILE", help="each file starts from a cold cache")
    command = commands.add_parser("gate", parents=[base, output], help="fail on undeclared changes to the store")
    command.add_argument("files", nargs="*", metavar="REPORT.json", help="together they must verify every prefix")
    command = commands.add_parser("declare", parents=[base], help="write the declarations that the gate misses")
    command.add_argument("--reason", required=True, metavar="TEXT", help="why the cache has to be written again")
    command = commands.add_parser("explain", help="say what a rule checks and how to fix it")
    command.add_argument("rule", nargs="?", metavar="RULE", help="without one, list the rules")
    return parser
