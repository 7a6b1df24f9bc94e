import json
from types import SimpleNamespace

import pytest

from benchmarks.production import write_log
from prefix_snapshot._cli import main
from tests.audit.logs import saved


@pytest.fixture
def audit(tmp_path, monkeypatch, capsys):
    """Takes lines, or a path."""
    monkeypatch.chdir(tmp_path)

    def run(log, *options, format="json"):
        path = saved(log) if isinstance(log, list) else log
        status = main(["audit", "--format", format, *map(str, (path, *options))])
        printed = capsys.readouterr()
        report = json.loads(printed.out) if format == "json" and printed.out else {}
        causes = {each["cause"]: (each["requests"], each["tokens"]) for each in report.get("causes", ())}
        return SimpleNamespace(status=status, report=report, causes=causes, output=printed.out, error=printed.err)

    return run


@pytest.fixture(scope="session")
def production(tmp_path_factory):
    """Three hours of traffic with every cause but `partitioned`, and the truth about it."""
    path = tmp_path_factory.mktemp("production") / "log.jsonl"
    return path, write_log(path, 1500, seed=3, per_hour=500)
