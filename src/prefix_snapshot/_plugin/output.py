"""What a run prints, and the reports and the trace that it writes."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pytest

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._plugin.repeated_failures import VERBOSE, RepeatedFailures, shows_all
from prefix_snapshot._report import github, summary, text
from prefix_snapshot._report.colours import colour_lines
from prefix_snapshot._report.cost import price_finding, price_report
from prefix_snapshot._report.files import write_report, write_text
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Invalidation, Report
from prefix_snapshot._report.terminal import format_failure, format_paragraphs
from prefix_snapshot._store.declarations import invalidation_row
from prefix_snapshot._suite.owners import parse_fixture_name
from prefix_snapshot._suite.presenter import FindingPresenter
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.results import CheckResult
from prefix_snapshot._suite.run import Run
from prefix_snapshot._suite.verdict import Verdict

_COMMAND = re.compile(r"\bpytest (?=--prefix-)(?!--prefix-offline)")
_ADVICE_TO_RUN_COVERAGE = re.compile(r"^.*:\n  (?:pytest --prefix-coverage|prefix-snapshot init)$", re.MULTILINE)
_TITLE = "prefix-snapshot"
_EXPLAINED_CAUSES = 200


class Output:
    def __init__(self, project: Project) -> None:
        self.repeats = RepeatedFailures()
        self._project = project
        self._presenter = FindingPresenter(project.sources, shows_text=project.settings.config.store_text)
        self._explained: dict[tuple[str, str], Any] = {}

    def explain(self, report: pytest.TestReport, results: list[CheckResult]) -> None:
        """Give the first test of each cause the full text, for JUnit and IDEs. They read it from the report now."""
        for result in results:
            findings = result.findings + ([] if self._project.settings.update else result.drift)
            errors = {
                (finding.rule, finding.group): finding for finding in reversed(findings) if finding.severity == "error"
            }
            if errors and result.passed and not parse_fixture_name(result.owner):
                self.repeats.add(report, frozenset(errors))
            for cause, finding in reversed(errors.items()):
                is_new = cause not in self._explained and len(self._explained) < _EXPLAINED_CAUSES
                if is_new and hasattr(report.longrepr, "addsection"):
                    explanation = format_failure([price_finding(self._present(finding, result.is_volatile))])
                    self._explained[cause] = report.longrepr
                    self._explained[cause].addsection(_TITLE, explanation)

    def withdraw_explanations(self) -> None:
        """The terminal gets each cause once, in the summary, where the number of its tests is known."""
        for failure in self._explained.values():
            failure.sections[:] = [section for section in failure.sections if section[0] != _TITLE]

    def write_files(self, verdict: Verdict, run: Run) -> None:
        settings, report = self._project.settings, verdict.report
        volatile = {result.owner for result in run.results.values() if result.is_volatile}
        # Searches are limited, so errors go first.
        ranked = (finding for cause in report.list_causes() for finding in cause)
        completed = {id(finding): self._present(finding, finding.source in volatile) for finding in ranked}
        report.findings = [completed[id(finding)] for finding in report.findings]
        report.invalidations = [self._with_changes(invalidation, run) for invalidation in report.invalidations]
        report.notes = [*map(self._keep_offline, report.notes)]
        price_report(report)
        shown = {invalidation._replace(changes=()) for invalidation in report.invalidations}
        earlier = [invalidation for invalidation in _list_latest_declarations(verdict) if invalidation not in shown]
        declared = [*dict.fromkeys([*report.invalidations, *earlier])]
        try:
            for path in settings.reports:
                write_report(replace(report, invalidations=declared), path)
            if settings.trace:
                write_text(settings.trace, "".join(result.trace for result in run.list_results()))
        except InputError as error:
            verdict.problems.append(str(error))

    def failure(self, verdict: Verdict) -> str:
        """Return a line for each error that no test has failed on."""
        errors = Report([finding for finding in verdict.late_findings if finding.severity == "error"])
        lines = [f"{cause[0].rule}: {text.describe(cause)}" for cause in errors.list_causes()]
        return "\n".join(map(escape_for_log, [*verdict.problems, *text.truncate_lines(lines, "errors")]))

    def summarise(self, verdict: Verdict, terminal: pytest.TerminalReporter) -> None:
        report = verdict.report
        terminal.section(_TITLE, red=bool(report.errors or verdict.problems))
        for paragraph in format_paragraphs(report, shows_all(terminal.config), VERBOSE):
            lines = paragraph.split("\n")
            terminal.line("\n".join(colour_lines(lines) if terminal.hasmarkup else lines) + "\n")
        for line in filter(None, [self.repeats.note(), *verdict.problems, verdict.update_summary]):
            terminal.line(escape_for_log(line), bold=True)
        *lines, last_line = summary.format_closing_lines(report)
        for line in lines:
            terminal.line(line)
        github.publish(report, terminal.line, self._project.settings.root)
        terminal.line(last_line)

    def _present(self, finding: Finding, volatile: bool) -> Finding:
        finding = self._presenter.present(finding, volatile=volatile)
        if self._project.settings.coverage:
            fix = _ADVICE_TO_RUN_COVERAGE.sub("The coverage below shows what would guard more.", finding.fix)
            finding = replace(finding, fix=fix)
        return replace(finding, fix=self._keep_offline(finding.fix))

    def _keep_offline(self, advice: str) -> str:
        """Add `--prefix-offline` to a suggested command if this run had it.

        Without it, the command might call the provider.
        """
        return _COMMAND.sub(r"\g<0>--prefix-offline ", advice) if self._project.settings.offline else advice

    def _with_changes(self, declared: Invalidation, run: Run) -> Invalidation:
        """An update shows what it has just declared."""
        if not declared.date:
            return declared
        drift = (
            finding for result in run.list_results() for finding in result.drift if finding.prefix in declared.subjects
        )
        changes = {(finding.prefix, finding.group): finding for finding in drift if finding.edits or finding.recurring}
        return declared._replace(
            changes=tuple(self._presenter.present_as_declared(finding) for finding in changes.values())
        )


def _list_latest_declarations(verdict: Verdict) -> Iterable[Invalidation]:
    """Return the latest declaration that led to each prefix. Only the gate knows which are new in a pull request."""
    by_date = sorted(verdict.store.declarations.values(), key=lambda declaration: (declaration.date, declaration[0]))
    latest = {change.new: declaration for declaration in by_date for change in declaration.changes}
    current = {declaration for digest, declaration in latest.items() if digest in verdict.store.prefixes}
    return (invalidation_row(declaration) for declaration in reversed(by_date) if declaration in current)
