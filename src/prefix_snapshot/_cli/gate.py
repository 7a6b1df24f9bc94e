"""`prefix-snapshot gate` and `prefix-snapshot declare`."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.recipe import Prefix, text_digest
from prefix_snapshot._prefix.record import UNCACHED
from prefix_snapshot._report import json_report
from prefix_snapshot._report.inert import inert
from prefix_snapshot._report.model import Report, StoredPrefix
from prefix_snapshot._rules.catalog import finding
from prefix_snapshot._store.contents import INVALIDATIONS, path_of
from prefix_snapshot._store.declarations import checked_reason, invalidation_row, new_declaration
from prefix_snapshot._store.folder import Folder
from prefix_snapshot._store.formats import render_declaration
from prefix_snapshot._store.gate import Stores, Undeclared, merged, only_in, undeclared
from prefix_snapshot._store.prefix_diff import difference
from prefix_snapshot._store.records import CACHED_MESSAGES, Store
from prefix_snapshot._store.repository import Repository

_UNVERIFIED_FIX = (
    "Pass the report of every shard, and see that the prefix's tests run and pass. If they are gone:\n"
    '  pytest --prefix-snapshot-prune --prefix-reason "why"'
)


def gate(base_name: str, report_paths: list[str]) -> Report:
    repository, bases, heads = _stores(base_name)
    base, head = merged(bases.values()), merged(heads.values())
    report = Report(invalidations=[*map(invalidation_row, only_in(head, base))], checks_requests=False)
    fix = f'If this is intended:\n  prefix-snapshot declare --base {shlex.quote(base_name)} --reason "why"'
    report.findings = [_drift(each, base.prefixes | head.prefixes, fix) for each in undeclared(bases, heads)]
    if not bases:
        report.notes.append(f"there is no store at the merge base with {base_name}, so every prefix is new")
    for folder, store in bases.items():
        report.notes += [f"{folder}/{path} is damaged at the merge base, and was left out" for path in store.damaged]
    if report_paths:
        # In a repository of several projects, the reports are those of the project that we are in.
        here = [store for folder, store in heads.items() if (repository.root / folder).is_relative_to(Path.cwd())]
        _check_verified(report, merged(here) if here else head, report_paths)
    return report


def declare(base_name: str, reason: str) -> str:
    reason = checked_reason(reason, "declare")
    repository, bases, heads = _stores(base_name)
    missing = undeclared(bases, heads)
    earlier = [each for stores in (bases, heads) for each in merged(stores.values()).declarations.values()]
    lines = []
    for folder in sorted({each.folder for each in missing}):
        name, declaration = new_declaration(reason, (each.change for each in missing if each.folder == folder), earlier)
        path = path_of(INVALIDATIONS, name)
        Folder(repository.root / folder).write_file(path, render_declaration(declaration))
        lines.append(inert(f"wrote {folder}/{path}"))
    return "\n".join(lines) or "nothing to declare"


def _stores(base_name: str) -> tuple[Repository, Stores, Stores]:
    repository = Repository()
    bases, heads = repository.stores_at(repository.merge_base(base_name)), repository.working_stores()
    if not (bases or heads):
        raise InputError(
            f"there is no store, here or at {base_name}. Record one with `pytest --prefix-snapshot-update`, "
            "and see that git does not ignore it"
        )
    return repository, bases, heads


def _drift(missing: Undeclared, prefixes: Mapping[str, Prefix], fix: str) -> Finding:
    name, old_hash, new_hash = missing.change
    old, new = prefixes.get(old_hash or ""), prefixes.get(new_hash or "")
    details: dict[str, Any] = {"source": missing.test, "fix": fix, "group": text_digest(repr(missing.change))}
    if old_hash == CACHED_MESSAGES:
        what = "lost every marker on its messages"
    elif old and new:
        how, block, fields = difference(old, new)
        what = f"changed ({how})" if how else "changed"
        details |= fields | {"needles": (), "model": new.model or None}
        details["estimated_tokens_lost"] = sum(entry.tokens for entry in new.blocks[block:])
    else:
        what = "is no longer cached" if new_hash == UNCACHED else "was dropped" if missing.test else "left the store"
    return finding("snapshot-drift", f"{name} {what} since the merge base, with no declaration", **details)


def _check_verified(report: Report, store: Store, paths: list[str]) -> None:
    verified = set().union(*map(_verified_in, paths))
    report.prefixes = sorted(StoredPrefix(store.names[digest], digest, digest in verified) for digest in store.prefixes)
    report.findings += [
        finding("snapshot-unused", f"no report verified {name}", severity="error", fix=_UNVERIFIED_FIX)
        for name, _, is_verified in report.prefixes
        if not is_verified
    ]


def _verified_in(path: str) -> set[str]:
    try:
        document = json.loads(Path(path).read_bytes())
        if document["format"] != json_report.FORMAT:
            raise InputError(f"{path}: this release reads reports of format {json_report.FORMAT} only")
        return {prefix["hash"] for prefix in document["prefixes"] if prefix["verified"] is True}
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path}: not valid JSON in UTF-8, so it is no whole report") from None
    except (LookupError, TypeError):
        raise InputError(f"{path}: not a report of `pytest --prefix-report {Path(path).name}`") from None
