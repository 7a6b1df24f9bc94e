"""Opens a page in headless Chromium."""

import json
import os
import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

import pytest

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--allow-file-access-from-files",
    "--virtual-time-budget=5000",
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]


def inspected(inspector, folder):
    """The JSON that a page leaves in its `output`, once it has looked at the others in the folder."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not installed")
    address = Path(shutil.copy(inspector, folder)).as_uri()
    command = [chromium, *_FLAGS, f"--user-data-dir={folder / 'profile'}", "--dump-dom", address]
    page = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    return json.loads(unescape(re.search(r"<output>(.*?)</output>", page)[1]))
