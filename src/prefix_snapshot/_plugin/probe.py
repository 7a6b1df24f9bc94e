"""Starts the repeated runs of `--prefix-probe`, each as this run was started."""

import json
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

import pytest

from prefix_snapshot._plugin import options
from prefix_snapshot._plugin.probed_run import ANSWER, ORDERS
from prefix_snapshot._suite import probe
from prefix_snapshot._suite.probe_factors import Factors, build_environment
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.run import Run


def probe_for(config: pytest.Config, project: Project) -> probe.Probe:
    return probe.Probe(project, _Rerun(config))


class _Rerun:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._started = monotonic()

    def __call__(self, tests: list[str], factors: Factors) -> Run:
        """Return the repeated run's results, which are empty if it crashed or hung."""
        invocation = self._config.invocation_params
        with TemporaryDirectory(prefix="prefix-probe-", ignore_cleanup_errors=True) as folder:
            Path(folder, ORDERS).write_text(json.dumps({"tests": tests, "factors": factors}))
            has_cache = self._config.pluginmanager.has_plugin("cacheprovider")
            arguments = ["-o", f"cache_dir={folder}/cache"] if has_cache else []
            arguments += ["--no-cov"] if hasattr(self._config.option, "no_cov") else []
            with suppress(subprocess.TimeoutExpired, FileNotFoundError):
                subprocess.run(
                    [sys.executable, "-m", "pytest", *arguments, *map(str, invocation.args)],
                    cwd=invocation.dir,
                    env={**os.environ, **build_environment(factors), options.PROBE_VARIABLE: folder},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    timeout=self._time_limit,
                )
                run: Run = pickle.loads(Path(folder, ANSWER).read_bytes())
                return run
        return Run()

    @cached_property
    def _time_limit(self) -> float:
        """Return the seconds that a repeated run may take, judged by how long the first run took."""
        workers: int = self._config.getoption("numprocesses", None) or 1
        return 120 + 3 * workers * (monotonic() - self._started)
