"""The settings that the plugin, the commands and the library share."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from prefix_snapshot._core.errors import InputError, parse_choice
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._rules.catalog import parse_rule_id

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
    children: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.snapshot_dir, str) and self.snapshot_dir.strip()):
            raise InputError("prefix_snapshot_dir is empty, or not a string")
        for name, switch in ("store_text", self.store_text), ("children", self.children):
            if not isinstance(switch, bool):
                raise InputError(f"prefix_{name} must be true or false, not {switch!r}")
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
            "boundary": None if self.boundary is None else _parse_patterns(self.boundary, "prefix_boundary"),
            "mask": _parse_patterns(self.mask, "prefix_mask"),
            "rules": _parse_severities(self.rules),
            "watch": _parse_lines(self.watch, "prefix_watch"),
            "require": _parse_lines(self.require, "prefix_require"),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def compile_patterns(patterns: Iterable[str]) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.MULTILINE) for pattern in patterns]


def apply_severities(findings: Iterable[Finding], config: Config, ignored: Collection[str] = ()) -> list[Finding]:
    """Return the findings with the severities of `prefix_rules`, without those that are off or `ignored`."""
    assert isinstance(config.rules, Mapping)
    graded = []
    for finding in findings:
        severity = config.rules.get(finding.rule, finding.severity)
        if severity != "off" and finding.rule not in ignored:
            same = severity == finding.severity
            graded.append(finding if same else replace(finding, severity="error" if severity == "error" else "warning"))
    return graded


def _parse_lines(value: object, key: str) -> tuple[str, ...]:
    if isinstance(value, str):
        return tuple(filter(None, map(str.strip, value.splitlines())))
    if not (isinstance(value, Sequence) and all(isinstance(line, str) for line in value)):
        raise InputError(f"{key} must be a list of strings, not {value!r}")
    return tuple(value)


def _parse_patterns(value: object, key: str) -> tuple[str, ...]:
    lines = _parse_lines(value, key)
    for line in lines:
        try:
            [pattern] = compile_patterns([line])
        except (re.error, OverflowError, RecursionError) as error:
            raise InputError(f"{key}: {line!r} is not a regular expression: {error}") from None
        if pattern.search(""):
            raise InputError(f"{key}: {line!r} matches empty text, and so would match everywhere")
    return lines


def _parse_severities(rules: object) -> dict[str, str]:
    if not isinstance(rules, Mapping):
        entries = re.sub(r"\s*=\s*", "=", " ".join(_parse_lines(rules, "prefix_rules"))).replace(",", " ").split()
        rules = dict(entry.partition("=")[::2] for entry in entries)
    named = {parse_rule_id(rule, "prefix_rules"): severity for rule, severity in rules.items()}
    return {
        rule: parse_choice(severity, ("error", "warning", "off"), f"prefix_rules: the severity of {rule}")
        for rule, severity in named.items()
    }
