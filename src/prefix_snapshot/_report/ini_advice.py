"""A setting to paste into the project's own configuration. A new pytest.ini would hide the file that it has."""

import json
from collections.abc import Iterable


def format_ini_setting(file: str, key: str, values: Iterable[str]) -> list[str]:
    if not file.endswith(".toml"):
        return [f"  {key} =", *(f"      {value}" for value in values)]
    quoted = (json.dumps(value, ensure_ascii=False) if "'" in value else f"'{value}'" for value in values)
    return [f"  {key} = [", *(f"      {value}," for value in quoted), "  ]"]
