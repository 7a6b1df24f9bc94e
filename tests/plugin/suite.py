"""A user's project in a scratch folder, and runs of pytest in it."""

import json
import shutil
from pathlib import Path
from textwrap import dedent

from tests.reviewing import POLICY

UPDATE = "--prefix-snapshot-update"
PRUNE = "--prefix-snapshot-prune"
REASON = "--prefix-reason=On purpose"
EDITED = POLICY.replace("Rule 44: verify", "Rule 44: double-check")
ONE_TEST = "def test_one():\n    ask()"
TWO_TESTS = f"{ONE_TEST}\n\ndef test_two():\n    ask('And the tent?')"
_IMPORTS = "import pytest\nfrom application import *\n"


class Suite:
    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path
        self.store = self.path / "snapshots"
        shutil.copy(Path(__file__).with_name("application.py"), self.path)
        self.configure()
        self.knobs()
        self.prompt(POLICY)

    def configure(self, *lines):
        (self.path / "pytest.ini").write_text("\n".join(["[pytest]", "pythonpath = .", *lines, ""]))

    def knobs(self, **values):
        (self.path / "knobs.json").write_text(json.dumps(values))

    def prompt(self, text):
        (self.path / "prompt.md").write_bytes(text.encode())

    def write(self, source, name="test_app.py"):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(_IMPORTS + dedent(source) + "\n", encoding="utf-8")

    def run(self, *options, process=False, plugins=()):
        """The result also has the JSON `report`, its `findings` as rule and severity, and the `output`."""
        report = self.path / "report.json"
        report.unlink(missing_ok=True)
        # That plugin ends each run with full garbage collections. The outer run still has it.
        loaded = [f"-p{name}" for name in ("prefix_snapshot", "syrupy", "no:unraisableexception", *plugins)]
        runner = self.pytester.runpytest_subprocess if process else self.pytester.runpytest_inprocess
        result = runner(*loaded, f"--prefix-report={report}", *options)
        result.output = "\n".join(result.outlines + result.errlines)
        assert "Traceback (most recent" not in result.output
        assert "INTERNALERROR" not in result.output
        result.report = json.loads(report.read_text()) if report.exists() else {"findings": []}
        result.findings = {(finding["rule"], finding["severity"]) for finding in result.report["findings"]}
        return result

    def record(self, source=None, *options):
        if source:
            self.write(source)
        result = self.run(UPDATE, *options)
        assert result.ret == 0
        return result

    def passes(self, *options, **how):
        result = self.run(*options, **how)
        assert (result.ret, result.findings) == (0, set())
        return result

    def fails(self, rule, *options, **how):
        result = self.run(*options, **how)
        assert result.ret == 1
        assert (rule, "error") in result.findings
        return result

    def files(self):
        paths = sorted(self.store.rglob("*.prefixsnap"))
        return {path.relative_to(self.store).as_posix(): path.read_bytes() for path in paths}

    def names(self, folder="prefixes"):
        return sorted(path.stem for path in (self.store / folder).glob("*.prefixsnap"))

    def file(self, folder):
        """The folder's only file. Of the texts, the system text."""
        [path] = (path for path in (self.store / folder).glob("*.prefixsnap") if not path.name.startswith("tool-"))
        return path
