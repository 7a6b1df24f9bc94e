"""What a run prints."""

import re
from typing import Any

import pytest

from prefix_snapshot._plugin.repeated_failures import VERBOSE, RepeatedFailures, shows_all
from prefix_snapshot._report import github, summary, text
from prefix_snapshot._report.colours import colour_lines
from prefix_snapshot._report.cost import price_finding
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Report
from prefix_snapshot._report.terminal import format_failure, format_paragraphs
from prefix_snapshot._suite.owners import parse_fixture_name
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.publisher import Publisher
from prefix_snapshot._suite.results import CheckResult
from prefix_snapshot._suite.verdict import Verdict

_COMMAND = re.compile(r"\bpytest (?=--prefix-)(?!--prefix-offline)")
_ADVICE_TO_RUN_COVERAGE = re.compile(r"^.*:\n  (?:pytest --prefix-coverage|prefix-snapshot init)$", re.MULTILINE)
_TITLE = "prefix-snapshot"
_EXPLAINED_CAUSES = 200


class Output:
    def __init__(self, project: Project) -> None:
        self.repeats = RepeatedFailures()
        self._project = project
        self.publisher = Publisher(project, self._adapt_advice)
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
                    explanation = format_failure([price_finding(self.publisher.present(finding, result.is_volatile))])
                    self._explained[cause] = report.longrepr
                    self._explained[cause].addsection(_TITLE, explanation)

    def withdraw_explanations(self) -> None:
        """The terminal gets each cause once, in the summary, where the number of its tests is known."""
        for failure in self._explained.values():
            failure.sections[:] = [section for section in failure.sections if section[0] != _TITLE]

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

    def _adapt_advice(self, advice: str) -> str:
        settings = self._project.settings
        if settings.coverage:
            advice = _ADVICE_TO_RUN_COVERAGE.sub("The coverage below shows what would guard more.", advice)
        # Without this flag, a suggested command might call the provider.
        return _COMMAND.sub(r"\g<0>--prefix-offline ", advice) if settings.offline else advice
