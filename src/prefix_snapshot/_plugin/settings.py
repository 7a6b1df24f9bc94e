"""The options and ini values of a run, checked before any test starts."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from prefix_snapshot._errors import InputError, require_extra
from prefix_snapshot._plugin.options import is_on
from prefix_snapshot._report.files import check_destination, check_writable
from prefix_snapshot._rules.catalog import rule_id
from prefix_snapshot._store import SUFFIX
from prefix_snapshot._store.declarations import checked_reason

SCOPES = ("all", "static")


@dataclass(frozen=True)
class Settings:
    root: Path
    """What the ids in the store are relative to."""
    folder: Path
    scope: str
    boundaries: list[re.Pattern[str]] | None
    masks: list[re.Pattern[str]]
    severities: dict[str, str]
    store_text: bool
    dynamic_budget: int
    min_hit_rate: float | None
    strict: bool = False
    update: bool = False
    prune: bool = False
    probe: bool = False
    offline: bool = False
    reason: str | None = None
    reports: tuple[Path, ...] = ()
    trace: Path | None = None


def read_settings(config: pytest.Config) -> Settings:
    folder = _ini(config, "prefix_snapshot_dir", "a path").strip()
    if not folder:
        raise InputError("prefix_snapshot_dir is empty")
    root = _root(config, folder)
    if any(path.is_file() for path in (root / folder, *(root / folder).parents)):
        raise InputError(f"prefix_snapshot_dir: {folder} is a file, or lies in one")
    budget = _ini(config, "prefix_dynamic_budget", "a whole number of tokens")
    if budget < 0:
        raise InputError(f"prefix_dynamic_budget must not be negative, but is {budget}")
    min_hit_rate = _ini(config, "prefix_min_hit_rate", "a number from 0 to 1")
    if min_hit_rate is not None and not 0 <= min_hit_rate <= 1:
        raise InputError(f"prefix_min_hit_rate must be a number from 0 to 1, such as 0.8, but is {min_hit_rate:g}")
    return Settings(
        root=root,
        folder=root / folder,
        scope=choice(_ini(config, "prefix_scope", "all or static"), SCOPES, "prefix_scope"),
        boundaries=_patterns(config, "prefix_boundary"),
        masks=_patterns(config, "prefix_mask") or [],
        severities=_severities(_ini(config, "prefix_rules", "a list of rule=severity")),
        store_text=_ini(config, "prefix_store_text", "true or false"),
        dynamic_budget=budget,
        min_hit_rate=min_hit_rate,
        **(_flags(config) if is_on(config) else {}),
    )


def choice(value: object, choices: tuple[str, ...], where: str) -> str:
    if (chosen := str(value).strip().lower()) not in choices:
        raise InputError(f"{where} must be {' or '.join(choices)}, not {value!r}")
    return chosen


def _flags(config: pytest.Config) -> dict[str, Any]:
    option, here = config.option, config.invocation_params.dir
    flags = {"strict": option.prefix_strict, "probe": option.prefix_probe, "offline": option.prefix_offline}
    flags |= {"update": option.prefix_snapshot_update, "prune": option.prefix_snapshot_prune}
    if option.prefix_reason is not None:
        if not (flags["update"] or flags["prune"]):
            raise InputError("--prefix-reason needs --prefix-snapshot-update or --prefix-snapshot-prune")
        flags["reason"] = checked_reason(option.prefix_reason, "--prefix-reason")
    if option.prefix_probe:
        require_extra("time_machine", "probe", "--prefix-probe")
    flags["reports"] = tuple(here / path for path in option.prefix_report or ())
    for path in flags["reports"]:
        check_destination(path)
    if option.prefix_trace is not None:
        flags["trace"] = here / option.prefix_trace
        check_writable(flags["trace"])
        if flags["trace"].suffix == ".py":
            raise InputError(f"--prefix-trace would overwrite {option.prefix_trace}. Give it a path of its own")
    return flags


def _root(config: pytest.Config, folder: str) -> Path:
    """Without a configuration file, pytest's root follows the working directory. The store must not."""
    for directory in (config.rootpath, *config.rootpath.parents) if config.inipath is None else ():
        if any((directory / folder / "tests").glob(f"*.{SUFFIX}")):
            return directory
        if (directory / ".git").exists():
            break
    return config.rootpath


def _ini(config: pytest.Config, key: str, expected: str) -> Any:
    try:
        return config.getini(key)
    except (TypeError, ValueError, pytest.UsageError) as error:
        raise InputError(f"{key} must be {expected}: {error}") from None


def _patterns(config: pytest.Config, key: str) -> list[re.Pattern[str]] | None:
    lines = _ini(config, key, "a list of regular expressions")
    return None if lines is None else [_pattern(line, key) for line in lines]


def _pattern(line: str, key: str) -> re.Pattern[str]:
    try:
        pattern = re.compile(line, re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"{key}: {line!r} is not a regular expression: {error}") from None
    if pattern.search(""):
        raise InputError(f"{key}: {line!r} matches empty text, and so would match everywhere")
    return pattern


def _severities(lines: list[str]) -> dict[str, str]:
    severities = {}
    for entry in re.sub(r"\s*=\s*", "=", " ".join(lines)).replace(",", " ").split():
        rule, _, severity = entry.partition("=")
        rule = rule_id(rule, "prefix_rules")
        severities[rule] = choice(severity, ("error", "warning", "off"), f"prefix_rules: the severity of {rule}")
    return severities
