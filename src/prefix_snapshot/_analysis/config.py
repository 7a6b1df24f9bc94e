"""The settings that the plugin, the commands and the library share."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from prefix_snapshot._core.errors import InputError, parse_choice
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._rules.catalog import rule_id

SCOPES = ("all", "static")


@dataclass(frozen=True, kw_only=True)
class Config:
    """The ini keys, without `prefix_`. A wrong value raises a `ValueError` that names its key."""

    snapshot_dir: str = "snapshots"
    scope: str = "all"
    boundary: Sequence[str] | None = None
    mask: Sequence[str] = ()
    rules: Mapping[str, str] | Sequence[str] = field(default=(), hash=False)
    store_text: bool = True
    dynamic_budget: int = 256
    min_hit_rate: float | None = None
    watch: Sequence[str] = ()
    require: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not (isinstance(self.snapshot_dir, str) and self.snapshot_dir.strip()):
            raise InputError("prefix_snapshot_dir is empty, or not a string")
        if not isinstance(self.store_text, bool):
            raise InputError(f"prefix_store_text must be true or false, not {self.store_text!r}")
        if type(self.dynamic_budget) is not int:
            raise InputError(f"prefix_dynamic_budget must be a whole number of tokens, not {self.dynamic_budget!r}")
        if self.dynamic_budget < 0:
            raise InputError(f"prefix_dynamic_budget must not be negative, but is {self.dynamic_budget}")
        rate = self.min_hit_rate
        if rate is not None and not (type(rate) in (int, float) and 0 <= rate <= 1):
            raise InputError(f"prefix_min_hit_rate must be a number from 0 to 1, such as 0.8, but is {rate!r}")
        checked = {
            "snapshot_dir": self.snapshot_dir.strip(),
            "scope": parse_choice(self.scope, SCOPES, "prefix_scope"),
            "boundary": None if self.boundary is None else _patterns(self.boundary, "prefix_boundary"),
            "mask": _patterns(self.mask, "prefix_mask"),
            "rules": _severities(self.rules),
            "watch": _lines(self.watch, "prefix_watch"),
            "require": _lines(self.require, "prefix_require"),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def compile_patterns(patterns: Iterable[str]) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.MULTILINE) for pattern in patterns]


def apply_severities(findings: Iterable[Finding], config: Config, ignored: Collection[str] = ()) -> list[Finding]:
    """Applies `prefix_rules` and a marker's `ignore`."""
    assert isinstance(config.rules, Mapping)
    counting = []
    for found in findings:
        severity = config.rules.get(found.rule, found.severity)
        if severity != "off" and found.rule not in ignored:
            same = severity == found.severity
            counting.append(found if same else replace(found, severity="error" if severity == "error" else "warning"))
    return counting


def _lines(value: object, key: str) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(filter(None, map(str.strip, value.splitlines())))
    if not (isinstance(value, Sequence) and all(isinstance(line, str) for line in value)):
        raise InputError(f"{key} must be a list of strings, not {value!r}")
    return tuple(value)


def _patterns(value: object, key: str) -> tuple[str, ...]:
    lines = _lines(value, key)
    for line in lines:
        try:
            [pattern] = compile_patterns([line])
        except (re.error, OverflowError, RecursionError) as error:
            raise InputError(f"{key}: {line!r} is not a regular expression: {error}") from None
        if pattern.search(""):
            raise InputError(f"{key}: {line!r} matches empty text, and so would match everywhere")
    return lines


def _severities(rules: object) -> dict[str, str]:
    if not isinstance(rules, Mapping):
        entries = re.sub(r"\s*=\s*", "=", " ".join(_lines(rules, "prefix_rules"))).replace(",", " ").split()
        rules = dict(entry.partition("=")[::2] for entry in entries)
    named = {rule_id(rule, "prefix_rules"): severity for rule, severity in rules.items()}
    return {
        rule: parse_choice(severity, ("error", "warning", "off"), f"prefix_rules: the severity of {rule}")
        for rule, severity in named.items()
    }
