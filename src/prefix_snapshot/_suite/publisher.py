"""Completes a verdict's report, and writes the report files and the trace."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._report.cost import price_report
from prefix_snapshot._report.files import write_report, write_text
from prefix_snapshot._report.model import Invalidation
from prefix_snapshot._store.declarations import invalidation_row
from prefix_snapshot._suite.presenter import FindingPresenter
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.run import Run
from prefix_snapshot._suite.verdict import Verdict


class Publisher:
    """`adapt_advice` fits the commands that a text suggests to the way in which this run was started."""

    def __init__(self, project: Project, adapt_advice: Callable[[str], str]) -> None:
        self._project = project
        self._adapt_advice = adapt_advice
        self._presenter = FindingPresenter(project.sources, shows_text=project.settings.config.store_text)

    def present(self, finding: Finding, volatile: bool) -> Finding:
        finding = self._presenter.present(finding, volatile=volatile)
        return replace(finding, message=self._adapt_advice(finding.message), fix=self._adapt_advice(finding.fix))

    def write_files(self, verdict: Verdict, run: Run) -> None:
        settings, report = self._project.settings, verdict.report
        volatile = {result.owner for result in run.results.values() if result.is_volatile}
        # Searches are limited, so errors go first.
        ranked = (finding for cause in report.list_causes() for finding in cause)
        completed = {id(finding): self.present(finding, finding.source in volatile) for finding in ranked}
        report.findings = [completed[id(finding)] for finding in report.findings]
        report.invalidations = [self._with_changes(invalidation, run) for invalidation in report.invalidations]
        report.notes = [*map(self._adapt_advice, report.notes)]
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
