"""`prefix-snapshot run`. All that it says goes to the standard error, since the output is the command's."""

import argparse
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from prefix_snapshot._analysis.config import Config
from prefix_snapshot._cli.command import collecting_signals, run_command, wait_for_signal
from prefix_snapshot._cli.command_names import name_after_command, reword_advice
from prefix_snapshot._cli.configuration import find_nearest_table
from prefix_snapshot._cli.output import check_reports, complain
from prefix_snapshot._core.appending import prepare
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._offline.provider import Provider
from prefix_snapshot._offline.switch import choose_dummy_keys
from prefix_snapshot._proxy import require_proxy_extra
from prefix_snapshot._proxy.variables import find_upstreams, list_unset_variables, point_at_proxy
from prefix_snapshot._report import github, terminal
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._store.declarations import parse_reason
from prefix_snapshot._store.naming import slugify
from prefix_snapshot._suite.command_check import CommandCheck
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.publisher import Publisher
from prefix_snapshot._suite.settings import Settings, find_store_folder, find_store_root
from prefix_snapshot._suite.verdict import Verdict

if TYPE_CHECKING:
    from prefix_snapshot._proxy.spool import CallSpool

_NO_REQUEST = (
    "no LLM request was seen. The client has to take its base URL from ANTHROPIC_BASE_URL, OPENAI_BASE_URL or "
    "GOOGLE_GEMINI_BASE_URL"
)
_SWITCH_SECONDS = 0.0002
"""How long the thread that writes the trace may keep the proxy's thread waiting. Python's default is 5 ms."""


def run(options: argparse.Namespace, config: Config) -> int:
    options.arguments = options.arguments[options.arguments[:1] == ["--"] :]
    project = Project(_read_settings(options, config))
    settings = project.settings
    uses_store = options.snapshot or settings.update or settings.prune
    check = CommandCheck(project, _choose_name(options, settings.root, uses_store), uses_store=uses_store)
    if settings.prune and not settings.update:
        return _publish(check.prune(), check, project, options)

    require_proxy_extra("prefix-snapshot run")
    from prefix_snapshot._proxy.spool import CallSpool

    trace = options.trace and _prepare_trace(options.trace)
    stand_in = Provider(is_long_lived=True) if options.offline else None
    with TemporaryFile() as file:
        spool = CallSpool(file, trace)
        status, signal_number = _serve(options.arguments, spool, stand_in)
        # A test's requests have no time either, so that a record does not depend on how long the run took.
        exchanges = (call.exchange if uses_store else call.to_timed_exchange() for call in spool.read_calls())
        problems = [*spool.write_failures, *(stand_in.refusals if stand_in else ())]
        failure = "the command failed" if status else "the run was interrupted" if signal_number else ""
        failure = failure or ("not every call could be checked" if problems else "")
        verdict = check.check(exchanges, [*_list_proxy_findings(spool, stand_in)], failure)
    verdict.problems += problems + ([] if verdict.report.requests or verdict.report.findings else [_NO_REQUEST])
    verdict.report.notes += [*spool.upstream_failures, *list_unset_variables(os.environ)]
    own_status = _publish(verdict, check, project, options)
    if status or (signal_number and uses_store):
        return status or 128 + signal_number
    return own_status if verdict.report.requests else 2


def _serve(command: list[str], spool: "CallSpool", stand_in: Provider | None) -> tuple[int, int]:
    """Return the command's exit status, and the signal that interrupted the command or else 0."""
    from prefix_snapshot._proxy.server import Proxy

    for name, upstream in find_upstreams(os.environ).items():
        if upstream is None:
            raise InputError(f"{name} must be a URL that starts with http:// or https://")
    sys.setswitchinterval(_SWITCH_SECONDS)
    with collecting_signals() as signals:
        with closing(Proxy(stand_in.answer_any if stand_in else lambda call, body: None)) as proxy:
            variables = point_at_proxy(os.environ, partial(proxy.add_route, listener=spool))
            variables |= choose_dummy_keys(os.environ) if stand_in else {}
            if command:
                status = run_command(command, {**os.environ, **variables}, signals)
                ending = status, next(iter(signals), 0)
            else:
                print("\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items()), flush=True)
                complain(["serving until Ctrl-C. Set those variables where the application runs"])
                wait_for_signal(signals)
                ending = 0, 0
        spool.finish_trace()
    return ending


def _read_settings(options: argparse.Namespace, config: Config) -> Settings:
    if options.reason is not None and not (options.update or options.prune):
        raise InputError("--reason needs --update or --prune")
    check_reports(options.report, [options.trace] if options.trace else [])
    config_file, _ = find_nearest_table(Path.cwd())
    root = config_file.parent if config_file else find_store_root(Path.cwd(), config.snapshot_dir)
    return Settings(
        root,
        find_store_folder(root, config),
        "",
        replace(config, children=True),
        strict=options.strict,
        update=options.update,
        prune=options.prune,
        offline=options.offline,
        reason=None if options.reason is None else parse_reason(options.reason, "--reason"),
        reports=tuple(path.absolute() for path in options.report),
    )


def _choose_name(options: argparse.Namespace, root: Path, uses_store: bool) -> str:
    if options.name is not None:
        if not any(map(str.isalnum, options.name)):
            raise InputError("--name needs a letter or a digit")
        return slugify(options.name)
    if uses_store and not options.arguments:
        raise InputError("without a command, the record needs a --name")
    return name_after_command(options.arguments, root) if options.arguments else "proxy"


def _prepare_trace(trace: Path) -> Path:
    try:
        if trace.is_file() and trace.stat().st_size:
            with trace.open(encoding="utf-8-sig", errors="replace") as file:
                if not file.read(100).lstrip().startswith('{"'):
                    raise InputError(f"--trace would add to {trace}, which is no trace. Give it a path of its own")
        prepare(trace)
    except OSError as error:
        raise InputError(f"cannot write {trace}: {error.strerror}") from None
    return trace


def _list_proxy_findings(spool: "CallSpool", stand_in: Provider | None) -> Iterator[Finding]:
    yield from (make_finding("capture-failed", message, group=message, fix="") for message in spool.unrecorded)
    for problem, rule in stand_in.rejections.items() if stand_in else ():
        if rule is None:
            yield make_finding("request-rejected", f"the offline stand-in answered 400: {problem}", group=problem)


def _publish(verdict: Verdict, check: CommandCheck, project: Project, options: argparse.Namespace) -> int:
    """Return the exit status."""
    reword, report = partial(reword_advice, options=options), verdict.report
    Publisher(project, reword).write_files(verdict, check.run)
    if report.requests or report.findings or report.invalidations:
        print(terminal.render(report, options.verbose), file=sys.stderr)
    else:
        complain(report.notes)
    if verdict.update_summary:
        print(escape_for_log(reword(verdict.update_summary)), file=sys.stderr)
    complain(map(reword, verdict.problems))
    github.publish(report, lambda line: print(line, file=sys.stderr), project.settings.root)
    return 1 if report.errors else 2 if verdict.problems else 0
