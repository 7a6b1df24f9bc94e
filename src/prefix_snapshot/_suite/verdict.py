"""Checks a run as a whole, and updates the store if asked to."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from prefix_snapshot._analysis.analyzer import check_min_hit_rate
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._report.model import Report, StoredPrefix
from prefix_snapshot._store.declarations import invalidation_row
from prefix_snapshot._store.records import Store, hashes_of
from prefix_snapshot._suite import across_tests
from prefix_snapshot._suite.owners import parse_fixture_name
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.run import Run
from prefix_snapshot._suite.run_checks import FinishedRun, RunCheck
from prefix_snapshot._suite.run_cost import price_run
from prefix_snapshot._suite.unchecked import check_skipped_prefixes
from prefix_snapshot._suite.updating import list_lost_caching, update_store
from prefix_snapshot._text import pluralize

RunProbe = Callable[[Run], tuple[list[Finding], list[str]]]


@dataclass
class Verdict:
    store: Store
    report: Report = field(default_factory=Report)
    late_findings: list[Finding] = field(default_factory=list)
    """The findings that have not failed a test, because only the whole run shows them."""
    problems: list[str] = field(default_factory=list)
    """Files that could not be read or written."""
    update_summary: str = ""


def reach_verdict(
    run: Run, store: Store, project: Project, probe: RunProbe | None, checks: Sequence[RunCheck], *, interrupted: bool
) -> Verdict:
    settings, results = project.settings, run.list_results()
    verdict = Verdict(store)
    report, late = verdict.report, verdict.late_findings
    for result in results:
        findings = result.findings + ([] if settings.update else result.drift)
        (late if parse_fixture_name(result.owner) else report.findings).extend(findings)
        report.requests += result.requests
        report.invalidations += result.invalidations
    report.notes += across_tests.list_unchecked(run)
    if not interrupted:
        _check_whole_run(verdict, run, project, probe, checks)
    elif settings.update or settings.prune:
        verdict.update_summary = "nothing was written: the run was interrupted"
    report.findings += late
    report.prefixes = _list_stored_prefixes(verdict.store, run)
    return verdict


def _check_whole_run(
    verdict: Verdict, run: Run, project: Project, probe: RunProbe | None, checks: Sequence[RunCheck]
) -> None:
    settings, report, late = project.settings, verdict.report, verdict.late_findings
    is_full, gone = run.is_full(verdict.store), run.find_removed_owners(verdict.store)

    def add(findings: Iterable[Finding], *, may_fail: bool) -> None:
        for finding in project.apply_strict(project.apply_severities(findings)):
            late.append(finding if may_fail else replace(finding, severity="warning"))

    add(across_tests.check_variants(run, project), may_fail=is_full)
    add(check_min_hit_rate(report.predicted, settings.config), may_fail=is_full)
    if probe:
        findings, notes = probe(run)
        kept = {id(finding) for result in run.results.values() for finding in (*result.findings, *result.drift)}
        report.findings = [finding for finding in report.findings if id(finding) in kept]
        add(findings, may_fail=True)
        report.notes += notes
    try:
        cost, notes = price_run(run, verdict.store, gone, project)
        report.cost = cost and cost._replace(is_recorded=False)
        report.notes += notes
        if settings.update or settings.prune:
            _update(verdict, run, gone, project)
    except InputError as error:
        verdict.problems.append(str(error))
    if run.results or not run.command:
        add(across_tests.check_something_is_guarded(verdict.store, run), may_fail=True)
    gone &= verdict.store.tests.keys()
    report.findings = across_tests.advise_prune_after_rename(report.findings, gone)
    add(across_tests.report_unused_records(gone), may_fail=is_full)
    if not (settings.prune or run.command):
        add(across_tests.find_abandoned_prefixes(verdict.store, gone, run), may_fail=is_full and not settings.update)
    if is_full:
        add(check_skipped_prefixes(verdict.store, run, gone, project), may_fail=True)
    finished = FinishedRun(run, verdict.store, _find_verified_hashes(verdict.store, run), is_full, report)
    for check in checks:
        add(check(finished), may_fail=True)
    if project.sources.note and project.sources.note not in report.notes:
        report.notes.append(project.sources.note)


def _update(verdict: Verdict, run: Run, gone: set[str], project: Project) -> None:
    cost = verdict.report.cost
    if project.settings.keep_caching and (losses := list_lost_caching(run, cost)):
        verdict.update_summary = "nothing was written: the change loses caching, and --prefix-keep-caching is set"
        verdict.late_findings += losses
        return
    outcome = update_store(run, gone, project)
    if cost and not outcome.undeclared and not any(result.is_volatile for result in run.results.values()):
        verdict.report.cost = cost._replace(is_recorded=True)
    verdict.store, verdict.update_summary = outcome.store, outcome.summary
    reported = {*verdict.report.findings, *verdict.late_findings}
    verdict.late_findings += [finding for finding in outcome.undeclared if finding not in reported]
    if outcome.declaration:
        verdict.report.invalidations.insert(0, invalidation_row(outcome.declaration))
    results = [result for result in run.results.values() if result.requests and project.settings.update]
    for why, count in (
        ("that did not pass", sum(not result.passed for result in results)),
        ("with a volatile prefix", sum(result.passed and result.is_volatile for result in results)),
    ):
        verdict.report.notes += [f"not recorded: {pluralize(count, 'test')} {why}"] if count else []


def _find_verified_hashes(store: Store, run: Run) -> set[str]:
    verified: set[str] = set()
    for result in run.results.values():
        if result.passed:
            verified |= hashes_of(result.record) & hashes_of(store.tests.get(result.owner, ()))
    return verified


def _list_stored_prefixes(store: Store, run: Run) -> list[StoredPrefix]:
    verified = _find_verified_hashes(store, run)
    tokens = {digest: sum(entry.tokens for entry in prefix.entries) for digest, prefix in run.prefixes.items()}
    own = set().union(*map(hashes_of, run.list_own_records(store).values()))
    others = store.prefixes.keys() - own if run.command else store.held() - own
    return sorted(
        StoredPrefix(store.names[digest], digest, digest in verified, tokens.get(digest, 0), prefix.approximate)
        for digest, prefix in store.prefixes.items()
        if digest not in others
    )
