"""The `prefix_*` keys of the pytest configuration, found as pytest finds them but without importing it."""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from prefix_snapshot._analysis.config import Config
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._report.log_escaping import escape_for_log

_KEYS = [f"prefix_{candidate.name}" for candidate in fields(Config)]
_OWN_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")
_SHARED_FILES = ("pyproject.toml", "tox.ini", "setup.cfg")
_TRUTH = {
    **dict.fromkeys(("y", "yes", "t", "true", "on", "1"), True),
    **dict.fromkeys(("n", "no", "f", "false", "off", "0"), False),
}
_CONVERSIONS: dict[str, Callable[[str], object]] = {
    "prefix_store_text": _TRUTH.__getitem__,
    "prefix_children": _TRUTH.__getitem__,
    "prefix_dynamic_budget": int,
    "prefix_min_hit_rate": float,
}


def read_config(folder: Path, overrides: Iterable[str]) -> Config:
    given = dict(map(_parse_override, overrides))
    path, table = find_nearest_table(folder)
    for key in table:
        if key.lower().replace("-", "_").startswith("prefix_") and key not in _KEYS:
            print(escape_for_log(f"prefix-snapshot: {path}: ignored {_describe_unknown_key(key)}"), file=sys.stderr)
    stored = {key: value for key, value in table.items() if key in _KEYS and key not in given}
    for where, values in (f"{path}:", stored), ("-o", given):
        try:
            _build_config(values)
        except InputError as error:
            raise InputError(f"{where} {error}") from None
    return _build_config(stored | given)


def _parse_override(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"-o {text}: write it as KEY=VALUE")
    if (spelled := key.strip().lower()) not in _KEYS:
        raise InputError(f"-o: {_describe_unknown_key(key)}")
    return spelled, value


def _describe_unknown_key(key: str) -> str:
    from difflib import get_close_matches

    names = [candidate.removeprefix("prefix_") for candidate in _KEYS]
    close = get_close_matches(key.lower().removeprefix("prefix_"), names, 1)
    advice = f"Did you mean prefix_{close[0]}?" if close else f"The keys are {', '.join(_KEYS)}"
    return f"unknown key {key!r}. {advice}"


def _build_config(values: Mapping[str, Any]) -> Config:
    return Config(**{key.removeprefix("prefix_"): _convert(key, value) for key, value in values.items()})


def _convert(key: str, value: Any) -> Any:
    """Convert a value, since an ini file has only text.

    A value that does not convert is left for `Config` to refuse.
    """
    try:
        return _CONVERSIONS[key](str(value).strip().lower())
    except (KeyError, ValueError):
        return value


def _read_if_file(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def find_nearest_table(
    folder: Path, read: Callable[[Path], bytes | None] = _read_if_file
) -> tuple[Path | None, Mapping[str, Any]]:
    for path in (candidate / name for candidate in (folder, *folder.parents) for name in (*_OWN_FILES, *_SHARED_FILES)):
        try:
            if (content := read(path)) is None:
                continue
            if (table := read_table(path, content.decode("utf-8-sig"))) is not None or path.name in _OWN_FILES:
                return path, table or {}
        except UnicodeDecodeError:
            raise InputError(f"{path}: the file is not UTF-8 text") from None
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{path}: cannot read the configuration: {error}") from None
    return None, {}


def read_table(path: Path, text: str | None = None) -> Mapping[str, Any] | None:
    """Return pytest's settings in a file, or None if the file has none. `text` stands in for the file's content."""
    text = path.read_text(encoding="utf-8-sig") if text is None else text
    if "pytest" not in text:
        return None
    return _toml_table(path, text) if path.suffix == ".toml" else _ini_table(path, text)


def _ini_table(path: Path, text: str) -> Mapping[str, str] | None:
    from iniconfig import IniConfig, ParseError

    try:
        return IniConfig(path, text).sections.get("tool:pytest" if path.suffix == ".cfg" else "pytest")
    except ParseError as error:
        raise ValueError(f"line {error.lineno + 1}: {error.msg}") from None


def _toml_table(path: Path, text: str) -> Mapping[str, Any] | None:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    document = tomllib.loads(text)
    if path.name in _OWN_FILES:
        return _member(document, "pytest")
    native = _member(_member(document, "tool"), "pytest")
    settings = {key: value for key, value in native.items() if key != "ini_options"}
    return settings | _member(native, "ini_options") if native else None


def _member(table: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(member := table.get(key, {}), dict):
        raise ValueError(f"{key} is not a table")
    return member
