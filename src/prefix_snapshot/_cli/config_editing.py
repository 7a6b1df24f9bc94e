"""Adds `prefix_watch` lines to a project's pytest configuration, and leaves the rest of the file as it is."""

import codecs
import re
from pathlib import Path
from textwrap import dedent

from prefix_snapshot._cli.configuration import read_table
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._report.ini_advice import format_ini_setting

_KEY = "prefix_watch"


def add_watch_lines(path: Path, lines: list[str]) -> None:
    """The new text is parsed before it is written. Raises `InputError` unless exactly the one setting was added."""
    try:
        content = path.read_bytes() if path.exists() else b""
        text = content.decode("utf-8-sig")
        before = dict(read_table(path, text) or {})
        edited = _insert_setting(path, text, lines)
        after = dict(read_table(path, edited) or {})
        added = after.pop(_KEY, "")
        if _KEY in before or after != before or (added.split("\n") if isinstance(added, str) else added) != lines:
            raise ValueError("its pytest settings are not laid out as one plain section")
        path.write_bytes(codecs.BOM_UTF8 * content.startswith(codecs.BOM_UTF8) + edited.encode())
    except (OSError, ValueError) as error:
        raise InputError(f"cannot edit {path} safely: {getattr(error, 'strerror', None) or error}") from None


def format_watch_setting(path: Path, lines: list[str]) -> str:
    return dedent("\n".join(format_ini_setting(path.name, _KEY, lines)))


def _insert_setting(path: Path, text: str, lines: list[str]) -> str:
    """The setting goes right below the section's header, where it can split no other setting from its comment."""
    line_end = "\r\n" if "\r\n" in text else "\n"
    setting = (format_watch_setting(path, lines) + "\n").replace("\n", line_end)
    if path.name == "pyproject.toml":
        headers = ["tool.pytest.ini_options", "tool.pytest"]
    else:
        headers = ["tool:pytest" if path.suffix == ".cfg" else "pytest"]
    for header in headers:
        if section := re.search(
            rf"^[ \t]*\[ *{re.escape(header)} *\][ \t]*(?:[#;][^\r\n]*)?(\r?\n|\Z)", text, re.MULTILINE
        ):
            return text[: section.end()] + line_end * (not section[1]) + setting + text[section.end() :]
    gap = line_end * (2 - text.endswith("\n")) if text.strip() else ""
    return f"{text}{gap}[{headers[0]}]{line_end}{setting}"
