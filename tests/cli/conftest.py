import json
from types import SimpleNamespace

import pytest

from prefix_snapshot._cli import main


@pytest.fixture
def analyze(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(content, *options, name="trace.jsonl"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        status = main(["analyze", "--format", "JSON", name, *options])
        printed = capsys.readouterr()
        report = json.loads(printed.out) if printed.out else None
        rules = report and [finding["rule"] for finding in report["findings"]]
        return SimpleNamespace(status=status, report=report, rules=rules, error=printed.err)

    return run
