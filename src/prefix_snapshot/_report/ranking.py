"""The order in which causes are shown, and how much room each gets."""

from collections.abc import Iterator
from typing import NamedTuple

from prefix_snapshot._core.finding import Finding

Cause = list[Finding]

# Ranks a loss whose model has no price among those that have one.
_USUAL_DOLLARS_A_TOKEN = 3e-6
_ERRORS_IN_FULL, _ERRORS_IN_BRIEF = 3, 8
_WARNINGS_IN_FULL, _WARNINGS_IN_BRIEF = 3, 2


class Share(NamedTuple):
    """The causes of one rule and severity."""

    in_full: list[Cause]
    in_brief: list[Cause]
    counted: list[Cause]


def by_rule(findings: list[Finding]) -> list[list[Cause]]:
    """Errors come first and keep their order. Warnings follow, the dearest first."""
    rules: dict[tuple[str, str], dict[object, Cause]] = {}
    for finding in findings:
        causes = rules.setdefault((finding.severity, finding.rule), {})
        causes.setdefault(_identity(finding), []).append(finding)
    for cause in (cause for causes in rules.values() for cause in causes.values()):
        # So that a test run and the gate show an edit in the same one of its prefixes.
        cause.sort(key=lambda finding: finding.prefix or "")
    errors = [[*causes.values()] for (severity, _), causes in rules.items() if severity == "error"]
    warnings = [
        sorted(causes.values(), key=_expense, reverse=True)
        for (severity, _), causes in rules.items()
        if severity != "error"
    ]
    return errors + sorted(warnings, key=lambda causes: sum(map(_expense, causes)), reverse=True)


def shares(findings: list[Finding]) -> Iterator[Share]:
    """Beside an error, each rule's warnings get one line."""
    rules = by_rule(findings)
    failed = bool(rules) and rules[0][0][0].severity == "error"
    for rank, causes in enumerate(rules):
        if causes[0][0].severity == "error":
            full, brief = _ERRORS_IN_FULL, _ERRORS_IN_BRIEF
        else:
            full, brief = (0, 1) if failed or rank >= _WARNINGS_IN_FULL else (1, _WARNINGS_IN_BRIEF)
        yield Share(causes[:full], causes[full : full + brief], causes[full + brief :])


def _identity(finding: Finding) -> object:
    """The same words may have been changed in two files. One line of a template may reach tools of any name."""
    if finding.edits and all(edit.location and edit.location.holds_text for edit in finding.edits):
        return frozenset((edit.key, edit.location) for edit in finding.edits)
    return finding.group or id(finding), tuple(edit.location for edit in finding.edits)


def _expense(cause: Cause) -> float:
    return sum(
        (each.estimated_dollars_lost or each.estimated_tokens_lost * _USUAL_DOLLARS_A_TOKEN) * each.occurrences
        for each in cause
    )
