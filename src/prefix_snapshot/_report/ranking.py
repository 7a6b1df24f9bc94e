"""Decides the order in which causes are shown, and how much room each cause gets.

A *cause* is a group of findings with one origin, such as one edit that fails many tests.
"""

from collections.abc import Iterator
from typing import NamedTuple

from prefix_snapshot._core.finding import Finding

CauseFindings = list[Finding]

# Stands in for an unknown price, so that every loss can be ranked in dollars.
_TYPICAL_DOLLARS_PER_TOKEN = 3e-6
# These limits count the causes of one rule.
_MIN_TOKENS_IN_FULL = 64
_MAX_ERRORS_IN_FULL, _MAX_ERRORS_IN_BRIEF = 3, 8
_MAX_WARNINGS_IN_BRIEF = 2
# The number of rules whose most expensive warning is shown in full.
_MAX_WARNING_RULES_IN_FULL = 3


class RuleSection(NamedTuple):
    """The causes of one rule and severity, split into those shown in full, shown in one line, and only counted."""

    in_full: list[CauseFindings]
    in_brief: list[CauseFindings]
    omitted: list[CauseFindings]


def group_by_rule(findings: list[Finding]) -> list[list[CauseFindings]]:
    """Return the causes of each rule. Errors come first and keep their order. Warnings follow, the costliest first."""
    rules: dict[tuple[str, str], dict[object, CauseFindings]] = {}
    for finding in findings:
        causes = rules.setdefault((finding.severity, finding.rule), {})
        causes.setdefault(_make_cause_key(finding), []).append(finding)
    for causes in rules.values():
        for cause in causes.values():
            # A cause is shown by its first finding. Sorting makes a test run and the gate pick the same prefix.
            cause.sort(key=lambda finding: finding.prefix or "")
    errors = [[*causes.values()] for (severity, _), causes in rules.items() if severity == "error"]
    warnings = [
        sorted(causes.values(), key=_estimate_dollars, reverse=True)
        for (severity, _), causes in rules.items()
        if severity != "error"
    ]
    return errors + sorted(warnings, key=lambda causes: sum(map(_estimate_dollars, causes)), reverse=True)


def allot_sections(findings: list[Finding]) -> Iterator[RuleSection]:
    """Yield each rule's causes, split by the room that they get. After any error, a rule's warnings get one line."""
    has_errors = any(finding.severity == "error" for finding in findings)
    for rank, causes in enumerate(group_by_rule(findings)):
        if causes[0][0].severity == "error":
            full, brief = _MAX_ERRORS_IN_FULL, _MAX_ERRORS_IN_BRIEF
        elif has_errors or rank >= _MAX_WARNING_RULES_IN_FULL or all(map(_is_trifling, causes)):
            full, brief = 0, 1
        else:
            full, brief = 1, _MAX_WARNINGS_IN_BRIEF
        yield RuleSection(causes[:full], causes[full : full + brief], causes[full + brief :])


def _is_trifling(cause: CauseFindings) -> bool:
    """No provider caches so few tokens, so the loss is not worth more than a line."""
    return all(0 < finding.estimated_tokens_lost < _MIN_TOKENS_IN_FULL for finding in cause)


def _make_cause_key(finding: Finding) -> object:
    """Return a key that is equal for findings with the same cause.

    Locations are part of the key, because the same words may have been changed in two files. Where every edit was
    traced to its source line, names are left out, because one line of a template may reach tools of any name.
    """
    if finding.edits and all(edit.location and edit.location.holds_text for edit in finding.edits):
        return frozenset((edit.key, edit.location) for edit in finding.edits)
    return finding.group or id(finding), tuple(edit.location for edit in finding.edits)


def _estimate_dollars(cause: CauseFindings) -> float:
    return sum(
        (finding.estimated_dollars_lost or finding.estimated_tokens_lost * _TYPICAL_DOLLARS_PER_TOKEN)
        * finding.occurrences
        for finding in cause
    )
