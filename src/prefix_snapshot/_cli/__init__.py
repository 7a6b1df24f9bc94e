"""The `prefix-snapshot` command. It exits 0 when clean, 1 on an error finding, and 2 when it could not check.

Each subcommand is imported only when it runs.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._report.log_escaping import escape_for_log


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    options = _parser(arguments).parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(options)
    except InputError as error:
        print(f"prefix-snapshot: {escape_for_log(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 2


def _run(options: argparse.Namespace) -> int:
    if options.command == "explain":
        from prefix_snapshot._cli.explain import explain

        print(explain(options.rule))
        return 0
    from prefix_snapshot._cli.configuration import read_config

    config = read_config(Path.cwd(), options.overrides)
    if options.command == "declare":
        from prefix_snapshot._cli.gate import declare

        print(declare(options.base, options.reason))
        return 0
    return int(import_module(f"{__name__}.{options.command}").run(options, config))


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *details: object) -> None:
        from importlib.metadata import version

        print(f"prefix-snapshot {version('pytest-prefix-snapshot')}")
        parser.exit()


def _parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    version = argparse.ArgumentParser(add_help=False)
    version.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    parser = argparse.ArgumentParser(
        prog="prefix-snapshot",
        description="Check that LLM requests keep their provider's prompt cache.",
        epilog="Exit status: 0 clean, 1 an error finding, 2 could not check.",
        parents=[version],
    )
    commands = parser.add_subparsers(dest="command", required=True)
    shared = argparse.ArgumentParser(add_help=False, parents=[version])
    purpose = "set a prefix_* key, over the pytest configuration; repeatable"
    shared.add_argument(
        "-o", "--override-ini", dest="overrides", action="append", default=[], metavar="KEY=VALUE", help=purpose
    )
    shared.add_argument("--strict", action="store_true", help="fail on warnings too")
    reports = argparse.ArgumentParser(add_help=False, parents=[shared])
    purpose = "also write a .json, .md, .html or .prom file; repeatable"
    reports.add_argument("--report", type=Path, action="append", default=[], metavar="PATH", help=purpose)
    reports.add_argument("-v", "--verbose", action="store_true", help="show every finding in full")
    output = argparse.ArgumentParser(add_help=False, parents=[reports])
    output.add_argument("--format", type=str.lower, choices=("text", "json"), default="text", help="what to print")
    base = argparse.ArgumentParser(add_help=False)
    base.add_argument("--base", required=True, metavar="REF", help="the branch to merge into, such as origin/main")

    command = commands.add_parser(
        "init", parents=[shared], help="set the plugin up in this project, and record a store"
    )
    command.add_argument("pytest_arguments", nargs="*", metavar="-- PYTEST_ARGS", help="passed on to every pytest run")

    _add_run_arguments(commands.add_parser("run", parents=[reports], help="check what any command sends, by a proxy"))

    logs = argparse.ArgumentParser(add_help=False)
    purpose = "where rows of your own shape have a trace's field, such as time=meta.ts; repeatable"
    logs.add_argument("--field", action="append", default=[], metavar="NAME=PATH", help=purpose)
    command = commands.add_parser("analyze", parents=[output, logs], help="run the rules on traces, cassettes or logs")
    purpose = "a file, a folder, a URL or -; each file starts from a cold cache"
    command.add_argument("files", nargs="+", metavar="PATH", help=purpose)
    command = commands.add_parser(
        "audit", parents=[shared, logs], help="say what cache misses cost in production, and why"
    )
    if "audit" in arguments[:1]:
        import_module(f"{__name__}.audit").add_arguments(command)
    command = commands.add_parser("gate", parents=[base, output], help="fail on undeclared changes to the store")
    command.add_argument("files", nargs="*", metavar="REPORT.json", help="together they must verify every prefix")
    purpose = "fail if the change costs more than this in 30 days of the base's traffic"
    command.add_argument("--max-monthly-cost", metavar="DOLLARS", help=purpose)
    command = commands.add_parser("log", parents=[shared], help="show when, why and how the prefixes changed")
    command.add_argument("name", nargs="?", metavar="NAME", help="one prefix; without it, all")
    command = commands.add_parser("declare", parents=[base, shared], help="write the declarations that the gate misses")
    command.add_argument("--reason", required=True, metavar="TEXT", help="why the cache has to be written again")
    command = commands.add_parser("explain", parents=[shared], help="say what a rule checks and how to fix it")
    command.add_argument("rule", nargs="?", metavar="RULE", help="without one, list the rules")
    return parser


def _add_run_arguments(command: argparse.ArgumentParser) -> None:
    for flag, purpose in (
        ("--offline", "answer with the built-in stand-in, and give the command dummy keys"),
        ("--snapshot", "also check the requests against the command's record in the store"),
        ("--update", "write that record"),
        ("--prune", "delete that record, without running the command"),
    ):
        command.add_argument(flag, action="store_true", help=purpose)
    command.add_argument("--reason", metavar="TEXT", help="with --update or --prune: why the cache is invalidated")
    command.add_argument("--name", metavar="NAME", help="the record's name; by default it comes from the command")
    command.add_argument("--trace", type=Path, metavar="PATH", help="append each call to this file, as JSON Lines")
    purpose = "without one, print the variables to set, and serve until Ctrl-C"
    command.add_argument("arguments", nargs=argparse.REMAINDER, metavar="-- COMMAND", help=purpose)
