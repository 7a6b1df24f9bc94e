"""The stores that each release wrote, with the suites that recorded them."""

import shutil
from pathlib import Path

FROZEN = Path(__file__).parents[1] / "frozen"


def thaw(name, suite):
    shutil.copytree(FROZEN / name, suite.path, dirs_exist_ok=True)
    # They have another suffix there, or the gate would take them for this project's own store.
    for path in [*suite.store.rglob("*.frozen")]:
        path.rename(path.with_suffix(".prefixsnap"))
