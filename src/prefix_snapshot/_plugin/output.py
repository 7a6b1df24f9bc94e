"""What a run prints, and the reports and the trace that it writes."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pytest

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._report import github, text
from prefix_snapshot._report.cost import priced
from prefix_snapshot._report.files import write_report, write_text
from prefix_snapshot._report.inert import inert
from prefix_snapshot._report.model import Invalidation, Report
from prefix_snapshot._store.declarations import invalidation_row
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.results import Result
from prefix_snapshot._suite.run import Run
from prefix_snapshot._suite.verdict import Verdict
from prefix_snapshot._text import counted

_COMMAND = re.compile(r"^  pytest (?!--prefix-offline)", re.MULTILINE)
_TITLE = "prefix-snapshot"
_PRINTED_CAUSES = 20
_LOCATED_CAUSES = 200


class Output:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._explained: dict[tuple[str, str], Any] = {}

    def explain(self, report: pytest.TestReport, results: list[Result]) -> None:
        """Give the first test of each cause the full text, for JUnit and IDEs. They read it from the report now."""
        for result in results:
            for found in result.findings + ([] if self._project.settings.update else result.drift):
                is_new = found.severity == "error" and (found.rule, found.group) not in self._explained
                if is_new and len(self._explained) < _LOCATED_CAUSES and hasattr(report.longrepr, "addsection"):
                    self._explained[found.rule, found.group] = report.longrepr
                    self._explained[found.rule, found.group].addsection(_TITLE, text.details(self._completed([found])))

    def withdraw_explanations(self) -> None:
        """The terminal gets each cause once, in the summary, where the number of its tests is known."""
        for failure in self._explained.values():
            failure.sections[:] = [section for section in failure.sections if section[0] != _TITLE]

    def write_files(self, verdict: Verdict, run: Run) -> None:
        settings, report = self._project.settings, verdict.report
        completed: dict[Finding, Finding] = {}
        for number, cause in enumerate(report.causes()):
            completed |= zip(cause, self._completed(cause, locate=number < _LOCATED_CAUSES), strict=True)
        report.findings = [completed[found] for found in report.findings]
        declared = [*dict.fromkeys([*report.invalidations, *_behind_stored_prefixes(verdict)])]
        try:
            for path in settings.reports:
                write_report(replace(report, invalidations=declared), path)
            if settings.trace:
                write_text(settings.trace, "".join(result.trace for result in run.in_order()))
        except InputError as error:
            verdict.problems.append(str(error))

    def failure(self, verdict: Verdict) -> str:
        """A line for each error that no test has failed on."""
        errors = Report([found for found in verdict.late_findings if found.severity == "error"])
        lines = [f"{cause[0].rule}: {text.description(cause)}" for cause in errors.causes()]
        return "\n".join(map(inert, [*verdict.problems, *text.bounded(lines, "errors")]))

    def summarise(self, verdict: Verdict, terminal: pytest.TerminalReporter) -> None:
        report, causes = verdict.report, verdict.report.causes()
        terminal.section(_TITLE, red=bool(report.errors or verdict.problems))
        for cause in causes[:_PRINTED_CAUSES]:
            first_line, _, rest = text.render_cause(cause).partition("\n")
            terminal.line(first_line, bold=True, **{"red" if cause[0].severity == "error" else "yellow": True})
            terminal.line(f"{rest}\n")
        if len(causes) > _PRINTED_CAUSES:
            terminal.line(f"and {counted(len(causes) - _PRINTED_CAUSES, 'more cause')}: see --prefix-report\n")
        for line in filter(None, [*verdict.problems, verdict.update_summary]):
            terminal.line(inert(line), bold=True)
        for line in text.summary(report):
            terminal.line(line)
        github.publish(report, terminal.line, self._project.settings.root)

    def _completed(self, cause: list[Finding], *, locate: bool = True) -> list[Finding]:
        """Add source line and cost, and take out the prompt text that may not be shown."""
        location = self._project.sources.locate(cause[0].needles) if locate else None
        located = next((found.location for found in cause if found.location and found.location.holds_text), location)
        settings = self._project.settings
        return [
            replace(
                priced(found),
                location=located or found.location,
                needles=(),
                excerpt=found.excerpt if settings.config.store_text else None,
                # Or the suggested command would skip the tests, or call the provider.
                fix=_COMMAND.sub(r"\g<0>--prefix-offline ", found.fix) if settings.offline else found.fix,
            )
            for found in cause
        ]


def _behind_stored_prefixes(verdict: Verdict) -> Iterable[Invalidation]:
    """The latest declaration that led to each prefix. Only the gate knows which are new in a pull request."""
    by_date = sorted(verdict.store.declarations.values(), key=lambda declaration: (declaration.date, declaration[0]))
    latest = {change.new: declaration for declaration in by_date for change in declaration.changes}
    current = {declaration for digest, declaration in latest.items() if digest in verdict.store.prefixes}
    return (invalidation_row(declaration) for declaration in reversed(by_date) if declaration in current)
