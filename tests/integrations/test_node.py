"""Node's SDKs, through `prefix-snapshot run` and as the children of tests. It needs node and npm on the PATH."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from prefix_snapshot._offline.answers import FIXED_REPLY
from tests.integrations.project import PROMPT, SUITES

BIN = Path(sys.executable).parent
EXAMPLES = Path(__file__).parents[2] / "examples"
PACKAGES = ["@anthropic-ai/sdk", "openai", "@google/genai", "ai", "@ai-sdk/anthropic", "@ai-sdk/openai"]
CLIENTS = ["anthropic", "openai", "google", "vercel-anthropic", "vercel-openai"]
CHILDREN = """
import asyncio, subprocess

def test_subprocess():
    subprocess.run(["node", "with_node.mjs", "anthropic"], check=True)

def test_asyncio():
    async def run():
        return await (await asyncio.create_subprocess_exec("node", "with_node.mjs", "vercel-openai", "stream")).wait()
    assert asyncio.run(run()) == 0

def test_the_example():
    subprocess.run(["node", "node/agent.mjs"], check=True)
"""


@pytest.fixture(scope="session")
def node_modules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    subprocess.run(["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", folder, *PACKAGES], check=True)
    return folder / "node_modules"


@pytest.fixture
def shell(tmp_path, node_modules):
    (tmp_path / "node_modules").symlink_to(node_modules)
    shutil.copy(SUITES / "with_node.mjs", tmp_path)
    shutil.copytree(EXAMPLES / "node", tmp_path / "node", ignore=shutil.ignore_patterns("node_modules"))
    shutil.copytree(EXAMPLES / "prompts", tmp_path / "prompts")
    (tmp_path / "prompt.txt").write_text(PROMPT)

    def run(command, status=0):
        # Nothing else is inherited, so no real key or base URL reaches a client.
        environment = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "HOME": str(tmp_path)}
        done = subprocess.run(command.split(), cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.mark.parametrize("mode", ["", "stream"], ids=["whole", "streamed"])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_script_is_recorded_passes_and_fails_on_an_edit(shell, tmp_path, client, mode):
    command = f"-- node with_node.mjs {client} {mode}"
    assert shell(f"prefix-snapshot run --offline --update {command}").stdout == f"{FIXED_REPLY}\n" * 2
    assert "verified 1 of 1" in shell(f"prefix-snapshot run --offline --snapshot --strict {command}").stderr

    (tmp_path / "prompt.txt").write_text(PROMPT.replace("before you answer", "before you reply"))
    edited = shell(f"prefix-snapshot run --offline --snapshot {command}", status=1).stderr
    assert "snapshot-drift" in edited
    assert "prompt.txt:2" in edited


@pytest.mark.parametrize("workers", ["", "-n2"], ids=["alone", "xdist"])
def test_only_the_test_whose_script_sends_the_edit_fails(shell, tmp_path, workers):
    (tmp_path / "pytest.ini").write_text("[pytest]\nprefix_children = true\n")
    (tmp_path / "test_scripts.py").write_text(CHILDREN)
    shell(f"pytest --prefix-offline --prefix-snapshot-update {workers}")
    assert "verified 3 of 3" in shell(f"pytest --prefix-offline --prefix-strict {workers}").stdout

    policy = tmp_path / "prompts/support.md"
    policy.write_text(policy.read_text().replace("verify", "double-check"))
    edited = shell(f"pytest --prefix-offline --prefix-snapshot {workers}", status=1).stdout
    assert "FAILED test_scripts.py::test_the_example" in edited
    assert "1 failed, 2 passed" in edited
