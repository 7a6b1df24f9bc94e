"""What a run prints, and the reports and the trace that it writes."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pytest

from prefix_snapshot._errors import InputError
from prefix_snapshot._finding import Finding
from prefix_snapshot._plugin.conclusion import Conclusion
from prefix_snapshot._plugin.project import Project
from prefix_snapshot._plugin.results import Result
from prefix_snapshot._plugin.run import Run
from prefix_snapshot._report import github, text
from prefix_snapshot._report.cost import add_prices
from prefix_snapshot._report.files import write_report, write_text
from prefix_snapshot._report.inert import inert
from prefix_snapshot._report.model import Invalidation, Report
from prefix_snapshot._report.rows import invalidation_row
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
                    self._complete([found])
                    self._explained[found.rule, found.group] = report.longrepr
                    self._explained[found.rule, found.group].addsection(_TITLE, text.details([found]))

    def withdraw_explanations(self) -> None:
        """The terminal gets each cause once, in the summary, where the number of its tests is known."""
        for failure in self._explained.values():
            failure.sections[:] = [section for section in failure.sections if section[0] != _TITLE]

    def write_files(self, conclusion: Conclusion, run: Run) -> None:
        settings, report = self._project.settings, conclusion.report
        for number, cause in enumerate(report.causes()):
            self._complete(cause, locate=number < _LOCATED_CAUSES)
        declared = [*dict.fromkeys([*report.invalidations, *_behind_stored_prefixes(conclusion)])]
        try:
            for path in settings.reports:
                write_report(replace(report, invalidations=declared), path)
            if settings.trace:
                write_text(settings.trace, "".join(result.trace for result in run.in_order()))
        except InputError as error:
            conclusion.problems.append(str(error))

    def failure(self, conclusion: Conclusion) -> str:
        """A line for each error that no test has failed on."""
        errors = Report([found for found in conclusion.late_findings if found.severity == "error"])
        lines = [f"{cause[0].rule}: {text.description(cause)}" for cause in errors.causes()]
        return "\n".join(map(inert, [*conclusion.problems, *text.bounded(lines, "errors")]))

    def summarise(self, conclusion: Conclusion, terminal: pytest.TerminalReporter) -> None:
        report, causes = conclusion.report, conclusion.report.causes()
        terminal.section(_TITLE, red=bool(report.errors or conclusion.problems))
        for cause in causes[:_PRINTED_CAUSES]:
            first_line, _, rest = text.render_cause(cause).partition("\n")
            terminal.line(first_line, bold=True, **{"red" if cause[0].severity == "error" else "yellow": True})
            terminal.line(f"{rest}\n")
        if len(causes) > _PRINTED_CAUSES:
            terminal.line(f"and {counted(len(causes) - _PRINTED_CAUSES, 'more cause')}: see --prefix-report\n")
        for line in filter(None, [*conclusion.problems, conclusion.update_summary]):
            terminal.line(inert(line), bold=True)
        for line in text.summary(report):
            terminal.line(line)
        github.publish(report, terminal.line, self._project.settings.root)

    def _complete(self, cause: list[Finding], *, locate: bool = True) -> None:
        """Add source line and cost, and take out the prompt text that may not be shown."""
        location = self._project.sources.locate(cause[0].needles) if locate else None
        located = next((found.location for found in cause if found.location and found.location.holds_text), location)
        add_prices(cause)
        for found in cause:
            found.location, found.needles = located or found.location, ()
            found.excerpt = found.excerpt if self._project.settings.store_text else None
            # Or the suggested command would skip the tests, or call the provider.
            if self._project.settings.offline:
                found.fix = _COMMAND.sub(r"\g<0>--prefix-offline ", found.fix)


def _behind_stored_prefixes(conclusion: Conclusion) -> Iterable[Invalidation]:
    """The latest declaration that led to each prefix. Only the gate knows which are new in a pull request."""
    by_date = sorted(conclusion.store.declarations.values(), key=lambda declaration: (declaration.date, declaration[0]))
    latest = {change.new: declaration for declaration in by_date for change in declaration.changes}
    current = {declaration for digest, declaration in latest.items() if digest in conclusion.store.prefixes}
    return (invalidation_row(declaration) for declaration in reversed(by_date) if declaration in current)
