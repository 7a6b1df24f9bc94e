"""`--prefix-probe`: runs the recording tests again under another date, seed, user and host, and names what mattered."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.prefix import Prefix, text_digest
from prefix_snapshot._prefix.surroundings import DAY_KINDS, DESCRIPTIONS, PATH_KINDS, PYTEST_FOLDER
from prefix_snapshot._report.text import truncate_lines
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._store.pairing import PrefixPairing
from prefix_snapshot._store.prefix_diff import diff_prefixes
from prefix_snapshot._store.records import hashes_of
from prefix_snapshot._suite.probe_factors import ALTERNATIVES, Factors
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.results import CheckResult
from prefix_snapshot._suite.run import Run
from prefix_snapshot._text import pluralize
from prefix_snapshot._text.difference import describe_value

_TIME_OF_DAY = re.compile(r"\d:\d\d|\d{9}")

HashesByOwner = dict[str, set[str]]
"""The hashes of the prefixes that each owner sent."""


class Probe:
    def __init__(self, project: Project, rerun: Callable[[list[str], Factors], Run]) -> None:
        self._project = project
        self._rerun = rerun
        self._prefixes: dict[str, Prefix] = {}

    def __call__(self, run: Run) -> tuple[list[Finding], list[str]]:
        """Return the probe's findings and notes. Also mark the results whose prefix is volatile."""
        self._prefixes = dict(run.prefixes)
        results = [
            result
            for result in run.list_results()
            if result.passed and hashes_of(result.record) and not result.is_volatile
        ]
        if not results:
            return [], ["the probe had no test to run again"]
        first = {result.owner: hashes_of(result.record) for result in results}
        repeats = [self._run_again(results, factors) for factors in ALTERNATIVES]
        suspects = [result for result in results if any(_has_changed(first, sent, result) for sent in repeats)]
        findings = [*self._explain(suspects, first, repeats), *self._report_local_values(results, first)]
        findings = [
            kept
            for finding in findings
            for kept in self._project.apply_severities([finding], run.results[finding.source].marker_options.ignore)
        ]
        for finding in findings:
            run.results[finding.source].is_volatile |= finding.severity == "error"
        explained = {finding.source for finding in findings}
        missed = [
            owner
            for owner, hashes in first.items()
            if owner not in explained and not all(hashes <= sent.get(owner, set()) for sent in repeats)
        ]
        notes = [f"could not probe {owner}: offline, it does not send the same prefixes" for owner in missed]
        return findings, [
            f"probed {pluralize(len(results) - len(missed), 'test')}",
            *truncate_lines(notes, "tests", limit=10),
        ]

    def _explain(
        self, suspects: list[CheckResult], first: HashesByOwner, repeats: list[HashesByOwner]
    ) -> Iterator[Finding]:
        """Find the factor that matters.

        Two runs with nothing changed show what varies by chance, then one factor changes at a time.
        """
        if not suspects:
            return
        control, again = self._run_again(suspects, {}), self._run_again(suspects, {})
        steady = []
        for result in suspects:
            if _has_changed(control, again, result):
                yield self._report_change(result, "from one run to the next", control, again)
            else:
                steady.append(result)
        for factors, repeat in zip(ALTERNATIVES, repeats, strict=True):
            affected = [result for result in steady if _has_changed(control, repeat, result)]
            alone = {name: self._run_again(affected, {name: value}) for name, value in factors.items() if affected}
            for result in affected:
                causes = [name for name, sent in alone.items() if _has_changed(control, sent, result)]
                what = " and the ".join(causes) or "date and the time zone, or other factors together"
                yield self._report_change(result, f"with the {what}", control, alone[causes[0]] if causes else repeat)
                steady.remove(result)
        # The first run's seed was random, and all the fixed ones may agree by chance.
        for result in steady:
            if _has_changed(first, control, result):
                finding = self._report_change(result, "with the hash seed", first, control)
                yield from [finding] if finding.cause == "order" else []

    def _report_local_values(self, results: list[CheckResult], first: HashesByOwner) -> Iterator[Finding]:
        """A placeholder hides a fact of the machine from the comparison of runs. In an exact prefix it is an error."""
        for result in results:
            prefixes = [self._prefixes[digest] for digest in sorted(first[result.owner])]
            local = (
                (prefix, entry, value)
                for prefix in prefixes
                if prefix.kind == "static" and not prefix.approximate
                for entry in prefix.entries
                for value in entry.local_values
                if value.kind != PYTEST_FOLDER
            )
            for prefix, entry, (start, end, kind, _) in islice(local, 1):
                cause = "clock" if kind in DAY_KINDS else "path" if kind in PATH_KINDS else "machine"
                fields = describe_value(entry.literal, start, end) | {"path": entry.path, "cause": cause}
                # The error takes the place of the warning about the same value.
                result.findings = [finding for finding in result.findings if finding.period != "machine"]
                yield self._report_volatile(result, prefix, f"holds {DESCRIPTIONS[kind]}", fields, 0)

    def _report_change(self, result: CheckResult, how: str, before: HashesByOwner, after: HashesByOwner) -> Finding:
        old, new = before[result.owner], after[result.owner]
        gone = min(old - new, key=lambda digest: (self._prefixes[digest].kind != "static", digest))
        successor = PrefixPairing(self._prefixes).find_successors([gone], new - old)[gone] or min(new - old)
        _, block, fields = diff_prefixes(self._prefixes[gone], self._prefixes[successor])
        if how == "with the date" and fields.get("excerpt") and not _TIME_OF_DAY.search(fields["excerpt"].after or ""):
            fields = fields | {"period": "day"}
        return self._report_volatile(result, self._prefixes[gone], f"changes {how}", fields, block)

    def _report_volatile(
        self, result: CheckResult, prefix: Prefix, what: str, fields: dict[str, Any], block: int | None
    ) -> Finding:
        message = f"the {'static prefix' if prefix.kind == 'static' else 'lead-in'} {what}"
        return make_finding(
            "volatile-prefix",
            message,
            severity="error" if prefix.kind == "static" else "warning",
            source=result.owner,
            provider=result.requests[0].provider,
            model=prefix.model or result.requests[0].model,
            estimated_tokens_lost=sum(entry.tokens for entry in prefix.blocks[block:]),
            group=text_digest(repr((message, fields["path"], fields.get("line")))),
            **fields,
        )

    def _run_again(self, results: Iterable[CheckResult], factors: Factors) -> HashesByOwner:
        run = self._rerun([result.test for result in results], factors)
        self._prefixes |= run.prefixes
        return {owner: hashes_of(result.record) for owner, result in run.results.items()}


def _has_changed(before: HashesByOwner, after: HashesByOwner, result: CheckResult) -> bool:
    """Whether one prefix took the place of another. Offline, a conversation may well be shorter or longer."""
    old, new = before.get(result.owner, set()), after.get(result.owner, set())
    return bool(old - new and new - old)
