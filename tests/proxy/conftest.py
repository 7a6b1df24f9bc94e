import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from prefix_snapshot._proxy.variables import find_upstreams
from tests.capture.provider import Server
from tests.offline.conftest import sealed  # noqa: F401
from tests.plugin.conftest import suite  # noqa: F401
from tests.reviewing import POLICY

KEY = "sk-ant-api03-0123456789abcdefghijklmnop"
CLIENT = [sys.executable, "-S", "client.py"]
RUN = [sys.executable, "-c", "import sys; from prefix_snapshot._cli import main; sys.exit(main())", "run"]


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture(autouse=True)
def no_base_urls(monkeypatch):
    for name in find_upstreams(os.environ):
        monkeypatch.delenv(name, raising=False)


class Project:
    """A folder with the client and its prompt. Unless a run is offline, the test has to name a loopback upstream."""

    def __init__(self, path):
        self.path = path
        self.processes = []
        shutil.copy(Path(__file__).with_name("client.py"), path)
        self.prompt(POLICY)

    def prompt(self, text):
        (self.path / "prompt.md").write_text(text)

    def start(self, *arguments, **variables):
        process = subprocess.Popen(
            [*RUN, "--report=report.json", *arguments],
            cwd=self.path,
            env=os.environ | {"ANTHROPIC_API_KEY": KEY} | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.processes.append(process)
        return process

    def finish(self, process, signal_number=None):
        if signal_number:
            process.send_signal(signal_number)
        output, said = process.communicate(timeout=60)
        assert "Traceback" not in said or "client.py" in said
        assert KEY not in said
        file = self.path / "report.json"
        report = json.loads(file.read_text()) if file.exists() else {"findings": [], "requests": []}
        file.unlink(missing_ok=True)
        rules = [finding["rule"] for finding in report["findings"]]
        return SimpleNamespace(status=process.returncode, output=output, said=said, report=report, rules=rules)

    def run(self, *arguments, **variables):
        return self.finish(self.start(*arguments, **variables))

    def serve(self, *options, **variables):
        """Return the process, and the base URLs that it prints."""
        process, urls = self.start(*options, **variables), {}
        while len(urls) < 3:
            name, _, value = process.stdout.readline().removeprefix("export ").strip().partition("=")
            assert name, process.stderr.read()
            urls |= {name: value} if name.endswith("_URL") else {}
        return process, urls

    def stored(self):
        return {path: path.read_bytes() for path in self.path.glob("snapshots/*/*")}

    def trace(self):
        return [json.loads(line) for line in (self.path / "trace.jsonl").read_text().splitlines()]


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    for process in project.processes:
        if process.poll() is None:
            project.finish(process, signal.SIGTERM)
