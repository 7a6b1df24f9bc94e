"""A user's project with some of the suites in it, run as CI would run it: in a new process each time."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

SUITES = Path(__file__).parent / "suites"
PROMPT = "You are a weather assistant.\nRule 1: look the weather up before you answer.\n" + "Be brief. " * 600
QUIET = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
}


class Run(NamedTuple):
    exit_code: int
    output: str
    failures: dict[str, str]
    """Each test's failure text, empty if it passed."""
    requests: Counter
    findings: list[dict]


class Project:
    def __init__(self, folder, server):
        self.folder = folder
        self.server = server
        self._runs = 0

    def install(self, *suites, rules=""):
        for suite in suites:
            shutil.copy(SUITES / f"{suite}.py", self.folder / f"test_{suite}.py")
        shutil.copy(SUITES / "application.py", self.folder)
        (self.folder / "pytest.ini").write_text(f"[pytest]\nprefix_rules = {rules}\n")
        (self.folder / "prompt.txt").write_text(PROMPT)
        (self.folder / "tool.txt").write_text("Look up the weather.")

    def pytest(self, option):
        self._runs += 1
        # Nothing is inherited, so no real key, proxy or AWS profile reaches a framework.
        environment = {"PATH": os.defpath, "HOME": str(self.folder), "PROVIDER_URL": self.server.url, **QUIET}
        process = subprocess.run(
            [sys.executable, "-m", "pytest", option, "--prefix-report=report.json", "--junit-xml=junit.xml"],
            cwd=self.folder,
            env={**environment, "PYTHONHASHSEED": str(self._runs)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        print(process.stdout)
        assert process.returncode in (0, 1)
        report = json.loads((self.folder / "report.json").read_text())
        cases = ElementTree.parse(self.folder / "junit.xml").iter("testcase")
        return Run(
            process.returncode,
            process.stdout,
            {f"{case.get('classname')}.py::{case.get('name')}": "".join(case.itertext()) for case in cases},
            Counter(request["source"] for request in report["requests"]),
            report["findings"],
        )

    def check_the_gate(self, *suites, rules=""):
        """Each test is a tool loop of two requests. Suites share their runs, since imports take most of the time."""
        self.install(*suites, rules=rules)
        recording = self.pytest("--prefix-snapshot-update")
        assert recording.exit_code == 0
        assert recording.requests == dict.fromkeys(recording.failures, 2)

        unchanged = self.pytest("--prefix-snapshot")
        assert (unchanged.exit_code, unchanged.requests, unchanged.findings) == (0, recording.requests, [])
        assert "Exception ignored" not in unchanged.output

        (self.folder / "prompt.txt").write_text(PROMPT.replace("Rule 1", "Rule 2"))
        (self.folder / "tool.txt").write_text("Look up the forecast.")
        edited = self.pytest("--prefix-snapshot")
        assert edited.exit_code == 1
        assert [test for test in recording.failures if "snapshot-drift" not in edited.failures[test]] == []
        for found in edited.findings:
            assert "Rule 2: look" in str(found["edits"]), found["source"]
            assert "the forecast" in str(found["edits"]), found["source"]
