"""The options and ini values of a run, checked before any test starts."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Any

import pytest

from prefix_snapshot._analysis.config import Config
from prefix_snapshot._core.errors import InputError, require_extra
from prefix_snapshot._plugin.options import is_on
from prefix_snapshot._report.files import check_destination, check_writable
from prefix_snapshot._store.declarations import parse_reason
from prefix_snapshot._suite.settings import Settings, find_store_folder, find_store_root

_EXPECTED = {
    "store_text": "true or false",
    "children": "true or false",
    "dynamic_budget": "a whole number of tokens",
    "min_hit_rate": "a number from 0 to 1",
}


def read_settings(config: pytest.Config) -> Settings:
    shared = Config(**{key.name: read_ini(config, key.name) for key in fields(Config)})
    root = config.rootpath if config.inipath else find_store_root(config.rootpath, shared.snapshot_dir)
    folder = find_store_folder(root, shared)
    id_prefix = "".join(f"{part}/" for part in config.rootpath.relative_to(root).parts)
    file = Settings.config_file
    if config.inipath and config.inipath.anchor == config.invocation_params.dir.anchor:
        file = Path(os.path.relpath(config.inipath, config.invocation_params.dir)).as_posix()

    basetemp = config.getoption("basetemp", None)
    pytest_folder = config.invocation_params.dir / basetemp if basetemp else None
    return Settings(
        root, folder, id_prefix, shared, file, pytest_folder, **(_read_flags(config) if is_on(config) else {})
    )


def _read_flags(config: pytest.Config) -> dict[str, Any]:
    option, here = config.option, config.invocation_params.dir
    flags = {"strict": option.prefix_strict, "probe": option.prefix_probe, "offline": option.prefix_offline}
    flags |= {"update": option.prefix_snapshot_update, "prune": option.prefix_snapshot_prune}
    flags |= {"coverage": option.prefix_coverage, "keep_caching": option.prefix_keep_caching}
    if option.prefix_keep_caching and not flags["update"]:
        raise InputError("--prefix-keep-caching needs --prefix-snapshot-update")
    if option.prefix_reason is not None:
        if not (flags["update"] or flags["prune"]):
            raise InputError("--prefix-reason needs --prefix-snapshot-update or --prefix-snapshot-prune")
        flags["reason"] = parse_reason(option.prefix_reason, "--prefix-reason")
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


def read_ini(config: pytest.Config, key: str) -> Any:
    try:
        return config.getini(f"prefix_{key}")
    except (TypeError, ValueError, pytest.UsageError) as error:
        raise InputError(f"prefix_{key} must be {_EXPECTED.get(key, 'text')}: {error}") from None
