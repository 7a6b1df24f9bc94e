"""`prefix-snapshot log`: the history of the prefixes, from git."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from prefix_snapshot._analysis.config import Config
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.finding import Edit, Finding
from prefix_snapshot._cost.profile import read_profile
from prefix_snapshot._report import text
from prefix_snapshot._report.change_cost import describe_cost
from prefix_snapshot._report.cost import price_report
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Report
from prefix_snapshot._report.totals import group_declared_changes
from prefix_snapshot._review.net_changes import review_stores
from prefix_snapshot._store.gate import Stores
from prefix_snapshot._store.repository import Repository

_CUT = "note: this clone is shallow, so the history is cut here. For all of it: git fetch --unshallow"


def run(options: argparse.Namespace, config: Config) -> int:
    repository = Repository()
    commits, is_shallow = repository.list_store_commits(), repository.is_shallow()
    if not commits:
        raise InputError("no commit holds a store. Record one with `pytest --prefix-snapshot-update`, and commit it")
    # A commit's parent often has the stores of the next commit in the list.
    read_stores = lru_cache(maxsize=2)(repository.stores_at)
    profiles = {
        folder: profile for folder in read_stores("HEAD") if (profile := read_profile(repository.root / folder))
    }

    def present(finding: Finding) -> Finding:
        shown = (
            finding if config.store_text else replace(finding, edits=tuple(Edit(edit.what) for edit in finding.edits))
        )
        return replace(shown, excerpt=None, source="")

    seen_names: set[str] = set()
    for commit in commits:
        heads = read_stores(commit.id)
        seen_names |= _list_names(heads)
        if is_shallow and not commit.parent:
            continue
        bases = read_stores(commit.parent) if commit.parent else {}
        report = review_stores(bases, heads, profiles, lambda old, new: False, present)
        price_report(report)
        added = sorted(_list_names(heads) - _list_names(bases))
        if lines := [*_describe_commit(report, added, options.name)]:
            heading = f"{commit.date}  {commit.author}  {commit.id[:10]}  {commit.subject}"
            print("\n".join(map(escape_for_log, [heading, *(f"  {line}" for line in lines), ""])), flush=True)
    if is_shallow:
        print(_CUT)
    if options.name is not None and options.name not in seen_names:
        names = ", ".join(text.truncate_lines(sorted(seen_names), limit=20))
        raise InputError(f"no prefix is named {options.name!r}. The names are: {names}")
    return 0


def _list_names(stores: Stores) -> set[str]:
    return {name for store in stores.values() for name in store.names.values()}


def _describe_commit(report: Report, added: list[str], name: str | None) -> Iterator[str]:
    """Yield the lines on one commit's changes, or none if it changed nothing about the named prefix."""
    groups = [([each.reason for each in group.declarations], group.causes) for group in group_declared_changes(report)]
    for reasons, causes in [*groups, (["none was declared"], report.list_causes())]:
        chosen = [[finding for finding in cause if name in (None, finding.prefix)] for cause in causes]
        yield from (f"reason: {reason}" for reason in reasons if any(chosen))
        for cause in filter(None, chosen):
            yield text.describe(cause)
            yield from (f"  {line}" for line in text.list_evidence(cause))
    # The other changes begin with their prefix's name. A new prefix is told apart below.
    changed = (change for change in report.other_changes if not change.startswith("newly guarded:"))
    yield from (change for change in changed if name in (None, change.partition(": ")[0]))
    if new_names := [each for each in added if name in (None, each)]:
        yield f"first recorded: {', '.join(text.truncate_lines(new_names, limit=10))}"
    if report.cost and (rows := tuple(row for row in report.cost.prefixes if name in (None, row.name))):
        yield describe_cost(report.cost._replace(prefixes=rows))
