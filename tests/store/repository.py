"""A git repository around a scratch suite."""

import os
import subprocess

from prefix_snapshot._cli import main


def git(*arguments, check=True):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
    return subprocess.run(["git", *identity, *arguments], check=check, capture_output=True)


def commit():
    git("add", "--all")
    git("commit", "--allow-empty", "--message", "Change")


def start_repository(suite, monkeypatch):
    """What the suite holds now becomes `main`."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    git("init", "--initial-branch=work")
    (suite.path / ".gitignore").write_text("report.json\n.pytest_cache\n")
    commit()
    git("branch", "--force", "main")


def gate():
    return main(["gate", "--base", "main"])
