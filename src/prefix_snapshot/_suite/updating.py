"""Carries out `--prefix-snapshot-update` and `--prefix-snapshot-prune`."""

from dataclasses import replace
from typing import NamedTuple

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._report.change_cost import ChangeCost
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._store.contents import require_intact
from prefix_snapshot._store.declarations import new_declaration
from prefix_snapshot._store.folder import StoreFolder
from prefix_snapshot._store.records import Declaration, Store, function_of
from prefix_snapshot._store.repository import list_uncommitted_declarations
from prefix_snapshot._store.undoing import withdraw_undone
from prefix_snapshot._store.update import Update, UpdatePlan, plan_update
from prefix_snapshot._suite.across_tests import report_abandoned_prefix
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.run import Run
from prefix_snapshot._text import pluralize

_NEEDS_A_PERSON = 'If this is intended, declare it yourself:\n  pytest --prefix-snapshot-update --prefix-reason "why"'


class UpdateResult(NamedTuple):
    store: Store
    """The store as it now is on disk."""
    summary: str
    undeclared: list[Finding]
    declaration: Declaration | None = None


def update_store(run: Run, gone: set[str], project: Project) -> UpdateResult:
    settings, folder = project.settings, StoreFolder(project.settings.store_folder)
    recordable = [
        result for result in run.list_results() if settings.update and result.passed and not result.is_volatile
    ]
    update = Update(
        records={result.owner: result.record for result in recordable},
        prefixes=run.prefixes,
        requested_names={result.owner: (result.marker_options.name, result.first_prefix) for result in recordable},
        gone=gone if settings.prune else None,
        store_text=settings.config.store_text,
        has_reason=settings.reason is not None,
        rehashed={result.owner: result.rehashed for result in recordable if result.rehashed},
        find_source_file=project.sources.find_source_file,
    )
    with folder.locked():
        # Another update may have finished since this run began.
        before = project.read_store(folder)
        planned = withdraw_undone(
            plan_update(before, update), before, lambda: list_uncommitted_declarations(folder.path)
        )
        require_intact(planned.store.damaged if settings.reason else before.damaged, folder.location)
        declaration = None
        if planned.changes and settings.reason is None:
            return UpdateResult(
                before, "nothing was written: this needs --prefix-reason", _report_undeclared(planned, before, run)
            )
        if planned.changes and settings.reason:
            name, declaration = new_declaration(
                settings.reason, planned.changes, before.prefixes | planned.store.prefixes, before.declarations.values()
            )
            planned.store.declarations[name] = declaration
        written, deleted = folder.write(planned.store)
    done = [f"{verb} {pluralize(count, 'file')}" for verb, count in (("wrote", written), ("deleted", deleted)) if count]
    summary = f"{' and '.join(done)} in {folder.location}" if done else f"no change to {folder.location}"
    if before.declarations.keys() - planned.store.declarations.keys():
        summary += "; an edit was undone, so its uncommitted declaration was removed"
    elif settings.reason and not declaration:
        summary += "; no stored prefix was left, so nothing was declared"
    return UpdateResult(planned.store, summary, [], declaration)


def list_lost_caching(run: Run, cost: ChangeCost | None) -> list[Finding]:
    """Return an error for each change that `--prefix-keep-caching` refuses."""
    results = run.list_results()
    findings = [finding for result in results for finding in result.drift if finding.recurring]
    named = {finding.prefix for finding in findings}
    for row in cost.prefixes if cost else ():
        if row.loses_caching and row.name not in named:
            drift = [finding for result in results for finding in result.drift if finding.prefix == row.name]
            findings += drift or [make_finding("snapshot-drift", f"{row.name}: caching is lost", recurring=True)]
    if not findings and any(result.is_volatile for result in results):
        findings.append(make_finding("snapshot-drift", "a test sends a live value in its prefix", recurring=True))
    return [replace(finding, severity="error", fix=_NEEDS_A_PERSON) for finding in findings]


def _report_undeclared(planned: UpdatePlan, before: Store, run: Run) -> list[Finding]:
    """Return errors whatever the rules' severities are, because the update did not happen."""
    moved = {function_of(move.test): move for move in planned.moves}
    findings = [
        finding for result in run.list_results() if function_of(result.owner) in moved for finding in result.drift
    ]
    for function in sorted(moved.keys() - {function_of(finding.source) for finding in findings}):
        name = before.names.get(moved[function].old, "its cached messages")
        findings.append(make_finding("snapshot-drift", f"a test would leave {name}", source=function, group=name))
    left = {move.old for move in planned.moves}
    for _, old, _ in sorted(set(planned.changes), key=repr):
        if old in before.prefixes and old not in left:
            findings.append(report_abandoned_prefix(old, before, run))
    return [replace(finding, severity="error") for finding in findings]
