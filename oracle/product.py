"""Asks the product, through its command line, where each conversation's prefix diverges."""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

BREAK_RULES = frozenset(
    {"tools-changed", "system-changed", "messages-changed", "settings-changed", "model-changed", "side-call-uncached"}
    | {"lookback-exceeded", "breakpoint-dropped", "dynamic-before-history"}
)


class Claim(NamedTuple):
    rule: str
    path: str | None
    line: int | None
    column: int | None


def claims(traces: list[Path]) -> list[list[Claim]]:
    """The breaks that `analyze` reports in each trace."""
    result = subprocess.run(["prefix-snapshot", "analyze", "--format", "json", *traces], stdout=subprocess.PIPE)
    if result.returncode > 1 or not result.stdout:
        raise SystemExit("prefix-snapshot analyze could not check the traces")
    found: dict[str, list[Claim]] = {str(trace): [] for trace in traces}
    for finding in json.loads(result.stdout)["findings"]:
        if finding["rule"] in BREAK_RULES:
            found[finding["source"]].append(Claim(*(finding[name] for name in Claim._fields)))
    return list(found.values())
