"""Formats a setting to paste into the project's existing pytest configuration.

We never advise a new pytest.ini, because pytest would then ignore the file that the project already has.
"""

import json
from collections.abc import Iterable


def format_ini_setting(file: str, key: str, values: Iterable[str]) -> list[str]:
    """Return indented lines that set `key` to a list of values, in TOML or INI syntax as `file` needs."""
    if not file.endswith(".toml"):
        return [f"  {key} =", *(f"      {value}" for value in values)]
    quoted = (json.dumps(value, ensure_ascii=False) if "'" in value else f"'{value}'" for value in values)
    return [f"  {key} = [", *(f"      {value}," for value in quoted), "  ]"]
