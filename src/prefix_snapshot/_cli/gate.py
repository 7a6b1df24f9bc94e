"""`prefix-snapshot gate` and `prefix-snapshot declare`."""

import argparse
import math
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from prefix_snapshot._analysis.config import Config
from prefix_snapshot._cli.configuration import find_nearest_table
from prefix_snapshot._cli.output import check_reports, complain, publish
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._cost.pricing import matches_store
from prefix_snapshot._cost.profile import FILE_NAME, TrafficProfile, parse_profile, read_profile
from prefix_snapshot._replay.prices import why_no_prices
from prefix_snapshot._report import summary
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import Report
from prefix_snapshot._report.number_formats import format_dollars
from prefix_snapshot._review.net_changes import review_stores
from prefix_snapshot._review.shard_reports import add_shard_results
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._store.contents import INVALIDATIONS, build_path
from prefix_snapshot._store.declarations import new_declaration, parse_reason
from prefix_snapshot._store.folder import StoreFolder
from prefix_snapshot._store.formats import render_declaration
from prefix_snapshot._store.gate import Stores, find_undeclared, merge_stores
from prefix_snapshot._store.repository import Repository
from prefix_snapshot._suite.presenter import FindingPresenter
from prefix_snapshot._suite.project_files import ProjectFiles
from prefix_snapshot._suite.spelling import SpellingChecker
from prefix_snapshot._text import pluralize


def run(options: argparse.Namespace, config: Config) -> int:
    """No setting lets an undeclared change pass: a pull request could change that setting too."""
    check_reports(options.report, options.files)
    limit = None if options.max_monthly_cost is None else _parse_limit(options.max_monthly_cost)
    repository, commit, bases, heads = _read_stores(options.base)
    head = merge_stores(heads.values())
    profiles, notes = _read_profiles(repository, commit, bases, heads)
    sources = ProjectFiles(Path.cwd(), [repository.root / folder for folder in heads])
    presenter = FindingPresenter(sources, shows_text=config.store_text)
    report = review_stores(
        bases, heads, profiles, SpellingChecker(Path.cwd(), sources).gains_test_input, presenter.present
    )

    command = f'If this is intended:\n  prefix-snapshot declare --base {shlex.quote(options.base)} --reason "why"'
    report.findings = [replace(finding, fix=f"{finding.fix}\n{command}".lstrip()) for finding in report.findings]
    report.compared = f"{pluralize(len(head.prefixes), 'prefix', 'prefixes')} compared with {options.base}"
    report.other_changes += _list_changed_settings(repository, commit) if bases else ()
    report.notes += notes
    if not bases:
        report.notes.append(f"there is no store at the merge base with {options.base}, so every prefix is new")
    for folder, store in bases.items():
        report.notes += [f"{folder}/{path} is damaged at the merge base, and was left out" for path in store.damaged]
    if options.files:
        # In a repository of several projects, the reports are those of the project that we are in.
        here = [store for folder, store in heads.items() if (repository.root / folder).is_relative_to(Path.cwd())]
        traffic_until = min((profile.until for profile in profiles.values()), default=None)
        add_shard_results(report, merge_stores(here) if here else head, options.files, config, traffic_until)
    elif names := sorted(head.names[digest] for digest, prefix in head.prefixes.items() if prefix.approximate):
        report.notes.append(summary.format_approximate_note(names))
    if options.strict:
        report.findings = [replace(finding, severity="error") for finding in report.findings]

    problem = "" if limit is None else _check_monthly_cost(report, limit, [*profiles.values()], bases)
    status = publish(report, options)
    complain([f"--max-monthly-cost: {problem}"] if problem else [])
    return 2 if problem else status


def declare(base_name: str, reason: str) -> str:
    reason = parse_reason(reason, "declare")
    repository, _, bases, heads = _read_stores(base_name)
    missing = find_undeclared(bases, heads)
    base, head = merge_stores(bases.values()), merge_stores(heads.values())
    earlier = [*base.declarations.values(), *head.declarations.values()]
    lines = []
    for folder in sorted({undeclared.folder for undeclared in missing}):
        changes = [undeclared.change for undeclared in missing if undeclared.folder == folder]
        name, declaration = new_declaration(reason, changes, base.prefixes | head.prefixes, earlier)
        path = build_path(INVALIDATIONS, name)
        StoreFolder(repository.root / folder).write_file(path, render_declaration(declaration))
        lines.append(escape_for_log(f"wrote {folder}/{path}"))
    return "\n".join(lines) or "nothing to declare"


def _read_stores(base_name: str) -> tuple[Repository, str, Stores, Stores]:
    """Return the repository, the merge base, the stores there, and those in the working tree."""
    repository = Repository()
    commit = repository.merge_base(base_name)
    bases, heads = repository.stores_at(commit), repository.working_stores()
    if not (bases or heads):
        raise InputError(
            f"there is no store, here or at {base_name}. Record one with `pytest --prefix-snapshot-update`, "
            "and see that git does not ignore it"
        )
    return repository, commit, bases, heads


def _read_profiles(
    repository: Repository, commit: str, bases: Stores, heads: Stores
) -> tuple[dict[str, TrafficProfile], list[str]]:
    """Return the base's profile for each of the head's stores, and notes. A pull request cannot set its own price."""
    profiles, notes = {}, []
    for folder in heads:
        read_profile(repository.root / folder)  # A damaged profile must not be merged.
        path = f"{folder if folder in bases else min(bases.keys() - heads.keys(), default=folder)}/{FILE_NAME}"
        try:
            if (content := repository.read_at(commit, path)) is not None:
                profiles[folder] = parse_profile(content, f"{commit[:12]}:{path}")
        except InputError:
            # The pull request that repairs or deletes a damaged profile has to pass.
            notes.append(f"{path} cannot be read at the merge base, and was left out")
    return profiles, notes


def _list_changed_settings(repository: Repository, commit: str) -> Iterator[str]:
    def read_at_base(path: Path) -> bytes | None:
        inside = path.is_relative_to(repository.root)
        return repository.read_at(commit, str(PurePosixPath(path.relative_to(repository.root)))) if inside else None

    file, new = find_nearest_table(Path.cwd())
    if file and not file.is_relative_to(repository.root):
        return
    try:
        _, old = find_nearest_table(Path.cwd(), read_at_base)
    except InputError:
        old = {}
    for key in sorted(key for key in {*old, *new} if key.startswith("prefix_")):
        before, after = _list_values(old.get(key)), _list_values(new.get(key))
        gone, added = [line for line in before if line not in after], [line for line in after if line not in before]
        parts = [f"{verb} {', '.join(lines)}" for verb, lines in (("drops", gone), ("gains", added)) if lines]
        yield from [f"the setting {key} {' and '.join(parts)}"] if parts else []


def _list_values(setting: object) -> list[str]:
    """An ini file has lines of text where TOML has a list or a boolean."""
    lines = setting if isinstance(setting, list) else [] if setting is None else str(setting).splitlines()
    return [
        str(line).lower() if isinstance(setting, bool) else str(line).strip() for line in lines if str(line).strip()
    ]


def _parse_limit(text: str) -> float:
    try:
        limit = float(text.strip().removeprefix("$"))
    except ValueError:
        limit = math.nan
    if not 0 <= limit < math.inf:
        raise InputError(f"--max-monthly-cost: {text!r} is not a number of dollars, such as 50")
    return limit


def _check_monthly_cost(report: Report, limit: float, profiles: list[TrafficProfile], bases: Stores) -> str:
    """Add an error if the cost is above the limit. Return why it cannot be told, or "" if it can."""
    if not profiles:
        return f"the base has no {FILE_NAME}. Commit one: prefix-snapshot audit LOGS --snapshots DIR --save-traffic"
    if not any(matches_store(profile, store) for profile in profiles for store in bases.values()):
        return f"the base's {FILE_NAME} matches no stored prefix. Save it again from a recent log"
    if not report.cost:
        return ""
    if (dollars := report.cost.per_month or 0) > limit:
        message = f"the change costs {format_dollars(dollars)} a month, and the limit is {format_dollars(limit)}"
        report.findings.append(make_finding("cost-above-limit", message))
        return ""
    with_traffic = {name for profile in profiles for name in profile.prefixes}
    unpriced = [row.name for row in report.cost.prefixes if row.per_month is None and row.name in with_traffic]
    return why_no_prices() or f"no price is known for the model of {unpriced[0]}" if unpriced else ""
