"""What `prefix-snapshot init` prints at its end: what is guarded, what is not, and the commands for CI."""

import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress

from prefix_snapshot._core.exchange import Json
from prefix_snapshot._report.ini_advice import format_ini_setting
from prefix_snapshot._report.text import truncate_lines
from prefix_snapshot._store.records import function_of
from prefix_snapshot._suite.owners import TEARDOWN_SUFFIX, parse_fixture_name

_MAX_ROWS = 10


def describe_outcome(recorded: Json, elsewhere: Json, pytest_arguments: Sequence[str], config_file: str) -> str:
    """Takes the JSON reports of the run that recorded the store, and of the run that checked it elsewhere."""
    guarded = [prefix for prefix in elsewhere["prefixes"] if prefix["verified"] and prefix["tokens"]]
    findings = [*recorded["findings"], *elsewhere["findings"]]
    sections = {
        "guarded": [f"{prefix['name']} (~{prefix['tokens']:,} tokens)" for prefix in guarded] or ["nothing"],
        "not guarded": [*_list_unguarded(elsewhere)],
        "findings, which `pytest --prefix-snapshot` explains": [*_list_findings(findings)],
    }
    lines = []
    for title, rows in sections.items():
        lines += ["", f"{title}:", *(f"  {row}" for row in truncate_lines(rows, limit=_MAX_ROWS))] if rows else []
    if more := elsewhere.get("coverage", {}).get("recommended"):
        lines += ["", f"to guard more, add to {config_file}:", *format_ini_setting(config_file, "prefix_watch", more)]
    if guarded:
        lines += ["", "commit the store and the settings, and run this in CI, with the whole history checked out:"]
        lines += [f"  {shlex.join(command)}" for command in _list_ci_commands(findings, pytest_arguments)]
    elif recorded["prefixes"] or any(finding["rule"] == "volatile-prefix" for finding in findings):
        lines += ["", "No prompt is the same in two runs. This names the cause:"]
        lines.append(f"  {shlex.join(['pytest', *pytest_arguments, '--prefix-probe'])}")
    else:
        lines += ["", "No test sends or builds a prompt. For live tests that skip without a key, try:"]
        lines.append(f"  {shlex.join(['prefix-snapshot', 'init', '--', *pytest_arguments, '--prefix-offline'])}")
        if any("prefix_children" in finding["fix"] for finding in findings):
            lines += [f"A test started a process. If that sends the requests, first add to {config_file}:"]
            lines += ["  prefix_children = true"]
    return "\n".join(lines)


def _list_unguarded(report: Json) -> Iterator[str]:
    coverage = report.get("coverage", {})
    yield from (
        f"{prefix['name']}, which did not pass elsewhere" for prefix in report["prefixes"] if not prefix["verified"]
    )
    yield from (prompt["file"] for prompt in coverage.get("prompts", ()) if not prompt["guarded"])
    for site in coverage.get("call_sites", ()):
        if not site["requests"]:
            yield f"{site['file']}:{site['line']}, a call that no test makes"


def _list_findings(findings: list[Json]) -> Iterator[str]:
    first_sources: dict[tuple[str, str, str], str] = {}
    for finding in findings:
        first_sources.setdefault((finding["severity"], finding["rule"], finding["message"]), finding["source"])
    for (severity, rule, message), source in sorted(first_sources.items()):
        yield f"{severity} {rule}: {message}" + (f" ({source})" if source else "")


def _list_ci_commands(findings: list[Json], pytest_arguments: Sequence[str]) -> list[list[str]]:
    """Tests with an error finding are left out, so that the recipe passes today. They return once they are fixed."""
    owners = (finding["source"] for finding in findings if finding["severity"] == "error")
    failing = {function_of(owner.removesuffix(TEARDOWN_SUFFIX)) for owner in owners if not parse_fixture_name(owner)}
    deselected = [f"--deselect={test}" for test in sorted(failing - {""})]
    check = ["pytest", *pytest_arguments, "--prefix-snapshot", *deselected]
    return [check, ["prefix-snapshot", "gate", "--base", _find_base_branch()]]


def _find_base_branch() -> str:
    for reference in "refs/remotes/origin/HEAD", "HEAD":
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "symbolic-ref", "--quiet", "--short", reference]
            return subprocess.run(command, capture_output=True, check=True, text=True).stdout.strip()
    return "origin/main"
