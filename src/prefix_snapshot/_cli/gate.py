"""`prefix-snapshot gate` and `prefix-snapshot declare`."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

from prefix_snapshot._analysis.config import Config
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._report import summary
from prefix_snapshot._report.log_escaping import escape_for_log
from prefix_snapshot._report.model import JSON_FORMAT, Report, StoredPrefix
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._store.contents import INVALIDATIONS, build_path
from prefix_snapshot._store.declarations import invalidation_row, new_declaration, parse_reason
from prefix_snapshot._store.folder import StoreFolder
from prefix_snapshot._store.formats import render_declaration
from prefix_snapshot._store.gate import Stores, declarations_only_in, find_undeclared, merge_stores
from prefix_snapshot._store.records import Store
from prefix_snapshot._store.repository import Repository
from prefix_snapshot._store.store_changes import StoreChanges
from prefix_snapshot._suite.presenter import FindingPresenter
from prefix_snapshot._suite.project_files import ProjectFiles
from prefix_snapshot._text import pluralize

_UNVERIFIED_FIX = (
    "Pass the report of every shard, and see that the prefix's tests run and pass. If they are gone:\n"
    '  pytest --prefix-snapshot-prune --prefix-reason "why"'
)


def gate(base_name: str, report_paths: list[str], config: Config | None = None) -> Report:
    """No setting lets an undeclared change pass: a pull request could change that setting too."""
    repository, bases, heads = _read_stores(base_name)
    base, head = merge_stores(bases.values()), merge_stores(heads.values())
    changes = StoreChanges(base, head)
    sources = ProjectFiles(Path.cwd(), [repository.root / folder for folder in heads])
    presenter = FindingPresenter(sources, shows_text=(config or Config()).store_text)
    command = f'  prefix-snapshot declare --base {shlex.quote(base_name)} --reason "why"'
    report = Report(compared=f"{pluralize(len(head.prefixes), 'prefix', 'prefixes')} compared with {base_name}")
    for missing in find_undeclared(bases, heads):
        finding = changes.describe(missing.change, missing.test)
        finding = presenter.present(replace(finding, source=missing.test, fix=""))
        fix = f"{finding.fix}\nIf this is intended:\n{command}".lstrip()
        report.findings.append(replace(finding, message=f"{finding.message}, with no declaration", fix=fix))
    for declaration in sorted(declarations_only_in(head, base), key=lambda declaration: declaration.date):
        described = tuple(map(presenter.present_as_declared, changes.describe_declared(declaration)))
        report.invalidations.append(invalidation_row(declaration)._replace(changes=described))
    if not bases:
        report.notes.append(f"there is no store at the merge base with {base_name}, so every prefix is new")
    for folder, store in bases.items():
        report.notes += [f"{folder}/{path} is damaged at the merge base, and was left out" for path in store.damaged]
    if report_paths:
        # In a repository of several projects, the reports are those of the project that we are in.
        here = [store for folder, store in heads.items() if (repository.root / folder).is_relative_to(Path.cwd())]
        _check_verified(report, merge_stores(here) if here else head, report_paths)
    elif names := sorted(head.names[digest] for digest, prefix in head.prefixes.items() if prefix.approximate):
        report.notes.append(summary.format_approximate_note(names))
    return report


def declare(base_name: str, reason: str) -> str:
    reason = parse_reason(reason, "declare")
    repository, bases, heads = _read_stores(base_name)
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


def _read_stores(base_name: str) -> tuple[Repository, Stores, Stores]:
    repository = Repository()
    bases, heads = repository.stores_at(repository.merge_base(base_name)), repository.working_stores()
    if not (bases or heads):
        raise InputError(
            f"there is no store, here or at {base_name}. Record one with `pytest --prefix-snapshot-update`, "
            "and see that git does not ignore it"
        )
    return repository, bases, heads


def _check_verified(report: Report, store: Store, paths: list[str]) -> None:
    tokens = {digest: size for path in paths for digest, size in _read_verified_prefixes(path).items()}
    report.prefixes = sorted(
        StoredPrefix(store.names[digest], digest, digest in tokens, tokens.get(digest, 0), prefix.approximate)
        for digest, prefix in store.prefixes.items()
    )
    report.findings += [
        make_finding("snapshot-unused", f"no report verified {prefix.name}", severity="error", fix=_UNVERIFIED_FIX)
        for prefix in report.prefixes
        if not prefix.verified
    ]


def _read_verified_prefixes(path: str) -> dict[str, int]:
    """Return the tokens of each prefix that a report verified, by the prefix's hash."""
    try:
        document = json.loads(Path(path).read_bytes())
        if document["format"] != JSON_FORMAT:
            raise InputError(f"{path}: this release reads reports of format {JSON_FORMAT} only")
        return {
            prefix["hash"]: int(prefix.get("tokens", 0))
            for prefix in document["prefixes"]
            if prefix["verified"] is True
        }
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path}: not valid JSON in UTF-8, so it is no whole report") from None
    except (LookupError, TypeError, AttributeError, OverflowError):
        raise InputError(f"{path}: not a report of `pytest --prefix-report {Path(path).name}`") from None
