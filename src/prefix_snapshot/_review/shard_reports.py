"""Reads the JSON reports of a run's shards, and judges what only all of them together show."""

import json
from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import msgspec

from prefix_snapshot._analysis.analyzer import check_min_hit_rate
from prefix_snapshot._analysis.config import Config, apply_severities
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._core.usage import Usage, total_usage
from prefix_snapshot._report.change_cost import ChangeCost, PrefixCost
from prefix_snapshot._report.finding_json import finding_from_dict
from prefix_snapshot._report.model import JSON_FORMAT, Report, StoredPrefix
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._store.records import Store
from prefix_snapshot._suite.coverage.required import report_unguarded

_UNVERIFIED_FIX = (
    "Pass the report of every shard and of every `prefix-snapshot run`, and see that the prefix's tests run and pass.\n"
    "If they are gone:\n"
    '  pytest --prefix-snapshot-prune --prefix-reason "why"'
)
_JUDGED_ANEW = ("hit-rate-below", "prompt-unguarded")


class ShardReport(NamedTuple):
    verified_tokens: dict[str, int]
    """By the hash of each prefix that the shard verified."""
    findings: list[Finding]
    predicted: Usage
    required: dict[str, str | None]
    unrecorded_costs: list[PrefixCost]


def add_shard_results(
    report: Report, store: Store, paths: Sequence[str], config: Config, traffic_until: date | None
) -> None:
    shards = [*map(_read_shard_report, paths)]
    tokens = {digest: size for shard in shards for digest, size in shard.verified_tokens.items()}
    report.prefixes = sorted(
        StoredPrefix(store.names[digest], digest, digest in tokens, tokens.get(digest, 0), prefix.approximate)
        for digest, prefix in store.prefixes.items()
    )
    findings = dict.fromkeys(finding for shard in shards for finding in shard.findings)
    report.findings += [finding for finding in findings if finding.rule not in _JUDGED_ANEW]
    # A prefix that drifted is not verified either, and its own finding says why.
    drifted = {finding.prefix for finding in findings if finding.severity == "error"}
    report.findings += [
        make_finding("snapshot-unused", f"no report verified {prefix.name}", severity="error", fix=_UNVERIFIED_FIX)
        for prefix in report.prefixes
        if not prefix.verified and prefix.name not in drifted
    ]
    hit_rate = check_min_hit_rate(total_usage(shard.predicted for shard in shards), config)
    report.findings += apply_severities([*hit_rate, *report_unguarded(_merge_required(shards))], config)

    rows = (row for shard in shards for row in shard.unrecorded_costs if row.hash in store.prefixes)
    if unrecorded := ChangeCost.of(
        (row if traffic_until else row._replace(per_month=None) for row in rows), traffic_until
    ):
        unrecorded = unrecorded._replace(is_recorded=False)
        report.cost = report.cost.followed_by(unrecorded) if report.cost else unrecorded


def _merge_required(shards: Iterable[ShardReport]) -> dict[str, str]:
    """A file is guarded if any shard guards it."""
    problems: dict[str, str] = {}
    for shard in shards:
        for name, problem in shard.required.items():
            problems[name] = (problem and problems.get(name, problem)) or ""
    return problems


def _read_shard_report(path: str) -> ShardReport:
    try:
        document = json.loads(Path(path).read_bytes())
        if document["format"] != JSON_FORMAT:
            raise InputError(f"{path}: this release reads reports of format {JSON_FORMAT} only")
        verified = (prefix for prefix in document["prefixes"] if prefix["verified"] is True)
        cost = document.get("cost")
        costs = [[*PrefixCost(**row)] for row in cost["prefixes"]] if cost and not cost["recorded"] else []
        return ShardReport(
            {prefix["hash"]: int(prefix.get("tokens", 0)) for prefix in verified},
            [*map(finding_from_dict, document.get("findings", ()))],
            total_usage(msgspec.convert([*Usage(**row["predicted"])], Usage) for row in document.get("requests", ())),
            msgspec.convert(document.get("required", {}), dict[str, str | None]),
            msgspec.convert(costs, list[PrefixCost]),
        )
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
        raise InputError(f"{path}: not valid JSON in UTF-8, so it is no whole report") from None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, msgspec.ValidationError):
        raise InputError(f"{path}: not a report of `pytest --prefix-report {Path(path).name}`") from None
