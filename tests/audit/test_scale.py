"""However a log is cut up and whoever reads it, the result is that of one job."""

import gzip
import json
import os
import socket
from itertools import groupby
from pathlib import Path

import pytest

from prefix_snapshot._audit import workers
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._logs import chunks
from tests.audit.logs import HEALTHY


def without_places(report):
    for example in (each for cause in report["causes"] for each in cause["examples"]):
        del example["source"], example["request"], example["line"]
    for miss in report["misses"]:
        del miss["source"], miss["line"]
    return report


def test_several_jobs(audit, production, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1 << 20)
    path, _ = production
    assert audit(path, "--jobs", 3).report == audit(path).report


def test_hourly_gzip_files(audit, production):
    path, _ = production
    Path("hours").mkdir()
    for hour, lines in groupby(path.read_bytes().splitlines(keepends=True), lambda each: json.loads(each)["time"][:13]):
        Path("hours", f"{hour}.jsonl.gz").write_bytes(gzip.compress(b"".join(lines), 1))
    hourly = audit("hours").report
    assert audit("hours", "--jobs", 2).report == hourly
    assert without_places(hourly) == without_places(audit(path).report)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_a_dask_cluster(audit, production):
    from distributed import LocalCluster

    path, _ = production
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, processes=False, protocol="tcp", **loopback) as cluster:
        assert audit(path, "--scheduler", cluster.scheduler_address).report == audit(path).report


def test_a_scheduler_that_is_down_gives_no_result(audit, monkeypatch):
    monkeypatch.setattr(workers, "TIMEOUT", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = audit(HEALTHY, "--scheduler", f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    assert (result.status, result.output) == (2, "")
    assert "cannot connect to the Dask scheduler" in result.error


def die(task, on_progress):
    os._exit(1)


def test_a_worker_that_dies_gives_no_result():
    with (
        pytest.raises(InputError, match="a worker process died, so there is no result"),
        workers.start_processes(1) as pool,
    ):
        pool.map(die, [None], print)
