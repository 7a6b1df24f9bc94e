"""`prefix-snapshot init`: finds what to watch, records the store, and checks it in other surroundings."""

import argparse
import json
import os
import shlex
import site
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from prefix_snapshot._analysis.config import Config
from prefix_snapshot._cli.config_editing import add_watch_lines, format_watch_setting
from prefix_snapshot._cli.init_summary import describe_outcome
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Json
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._store import SUFFIX
from prefix_snapshot._suite.probe_factors import ALTERNATIVES, build_environment

_NO_TESTS = 5
_SHOWN_LINES = 25


def run(options: argparse.Namespace, config: Config) -> int:
    arguments = [*options.pytest_arguments, *(f"-o{override}" for override in options.overrides)]
    with TemporaryDirectory(prefix="prefix-init-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        _say("1/3 running the tests with coverage")
        trial_store = f"-oprefix_snapshot_dir={folder / 'store'}"
        trial = _run_pytest([*arguments, "--prefix-coverage", "--prefix-snapshot-update", trial_store], folder)
        if "coverage" not in trial:
            raise InputError("pytest ran no test. Name some after two dashes: prefix-snapshot init -- tests/")
        config_file = _choose_config_file(Path(trial["coverage"]["config_file"]))
        # A project that has adopted the plugin keeps its choices, so a second run changes nothing.
        is_adopted = config.watch or any(Path(config_file.parent, config.snapshot_dir).glob(f"prefixes/*.{SUFFIX}"))
        watch_lines = [] if is_adopted else trial["coverage"]["recommended"]
        if not (watch_lines or trial["prefixes"]):
            _say(describe_outcome(trial, trial, options.pytest_arguments, str(config_file)))
            return 1
        if watch_lines:
            _add_watch_lines(config_file, watch_lines)

        _say("2/3 recording the store")
        recorded = _run_pytest([*arguments, "--prefix-snapshot-update"], folder)
        _say("3/3 checking it with another home, temporary folder, user, time zone and hash seed")
        elsewhere = _run_pytest([*arguments, "--prefix-coverage"], folder, _make_other_surroundings(folder))
    _say(describe_outcome(recorded, elsewhere, options.pytest_arguments, str(config_file)))
    return 0 if any(prefix["verified"] and prefix["tokens"] for prefix in elsewhere["prefixes"]) else 1


def _run_pytest(arguments: Sequence[str], folder: Path, environment: Mapping[str, str] | None = None) -> Json:
    """Return the run's JSON report. Raises `InputError` if pytest did not get as far as running the tests."""
    report = folder / "report.json"
    report.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", *arguments, "--maxfail=0", f"--prefix-report={report}"]
    # Nothing of these runs belongs into a CI job's summary.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
    done = subprocess.run(
        command,
        env=variables | dict(environment or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    output = done.stdout.decode(errors="replace")
    if done.returncode == _NO_TESTS:
        raise InputError("pytest found no tests. Name them after two dashes: prefix-snapshot init -- tests/")
    if done.returncode not in (0, 1) or not report.exists():
        _say("\n".join(output.splitlines()[-_SHOWN_LINES:]))
        paste = shlex.join(["pytest", *(argument for argument in arguments if "prefix" not in argument)])
        raise InputError(f"pytest could not collect or run the tests. Make this pass, and run init again: {paste}")
    document: Json = json.loads(report.read_bytes())
    return document


def _choose_config_file(reported: Path) -> Path:
    """Without any pytest configuration, the settings go into a pyproject.toml that is there, or into a pytest.ini."""
    return Path("pyproject.toml") if not reported.exists() and Path("pyproject.toml").exists() else reported


def _add_watch_lines(config_file: Path, lines: list[str]) -> None:
    setting = format_watch_setting(config_file, lines)
    try:
        add_watch_lines(config_file, lines)
    except InputError:
        _say(f"Add this to pytest's settings in {config_file}, and run init again:\n{setting}")
        raise
    _say(f"added to {config_file}:\n{setting}")


def _make_other_surroundings(folder: Path) -> dict[str, str]:
    home, temporary = folder / "home", folder / "temporary"
    home.mkdir()
    temporary.mkdir()
    seed = os.environ.get("PYTHONHASHSEED")
    factors = next(factors for factors in ALTERNATIVES if factors["hash seed"] != seed)
    variables = build_environment({name: value for name, value in factors.items() if name != "host name"})
    variables |= dict.fromkeys(("HOME", "USERPROFILE"), str(home)) | dict.fromkeys(("TMPDIR", "TEMP"), str(temporary))
    # Packages that were installed into the real home must still be found.
    return variables | {"PYTHONUSERBASE": site.getuserbase()}


def _say(text: str) -> None:
    print("\n".join(map(escape_for_log, text.split("\n"))), flush=True)
