"""`--prefix-probe`: runs the recording tests again under another date, seed, user and host, and names what mattered."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.prefix import Prefix, text_digest
from prefix_snapshot._report.text import truncate_lines
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._store.prefix_diff import diff_prefixes, prefix_similarity
from prefix_snapshot._store.records import hashes_of
from prefix_snapshot._suite.probe_factors import ALTERNATIVES, Factors
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.results import CheckResult
from prefix_snapshot._suite.run import Run
from prefix_snapshot._text import pluralize
from prefix_snapshot._text.difference import describe_value

_TIME_OF_DAY = re.compile(r"\d:\d\d|\d{9}")

Sent = dict[str, set[str]]
"""The hashes of the prefixes that each owner sent."""


class Probe:
    def __init__(self, project: Project, rerun: Callable[[list[str], Factors], Run]) -> None:
        self._project = project
        self._rerun = rerun
        self._prefixes: dict[str, Prefix] = {}

    def __call__(self, run: Run) -> tuple[list[Finding], list[str]]:
        """Also marks the results whose prefix is volatile."""
        self._prefixes = dict(run.prefixes)
        results = [
            each for each in run.list_results() if each.passed and hashes_of(each.record) and not each.is_volatile
        ]
        if not results:
            return [], ["the probe had no test to run again"]
        first = {result.owner: hashes_of(result.record) for result in results}
        repeats = [self._repeat(results, factors) for factors in ALTERNATIVES]
        suspects = [result for result in results if any(_changed(first, sent, result) for sent in repeats)]
        findings = [*self._explain(suspects, first, repeats), *self._paths(results, first)]
        findings = [
            kept
            for each in findings
            for kept in self._project.apply_severities([each], run.results[each.source].marker_options.ignore)
        ]
        for found in findings:
            run.results[found.source].is_volatile |= found.severity == "error"
        explained = {found.source for found in findings}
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

    def _explain(self, suspects: list[CheckResult], first: Sent, repeats: list[Sent]) -> Iterator[Finding]:
        """Two runs with nothing changed tell chance from the stand-in's replies. Then one factor changes at a time."""
        if not suspects:
            return
        control, again = self._repeat(suspects, {}), self._repeat(suspects, {})
        steady = []
        for result in suspects:
            if _changed(control, again, result):
                yield self._finding(result, "from one run to the next", control, again)
            else:
                steady.append(result)
        for factors, repeat in zip(ALTERNATIVES, repeats, strict=True):
            affected = [result for result in steady if _changed(control, repeat, result)]
            alone = {name: self._repeat(affected, {name: value}) for name, value in factors.items() if affected}
            for result in affected:
                causes = [name for name, sent in alone.items() if _changed(control, sent, result)]
                what = " and the ".join(causes) or "date and the time zone, or other factors together"
                yield self._finding(result, f"with the {what}", control, alone[causes[0]] if causes else repeat)
                steady.remove(result)
        # The first run's seed was random, and all the fixed ones may agree by chance.
        for result in steady:
            if _changed(first, control, result):
                found = self._finding(result, "with the hash seed", first, control)
                yield from [found] if found.cause == "order" else []

    def _paths(self, results: list[CheckResult], first: Sent) -> Iterator[Finding]:
        """These folders cannot be moved for a run, so the text is searched for them."""
        folders = {"the project's folder": self._project.settings.root, "the home folder": Path.home()}
        places = {}
        for digest in set().union(*first.values()):
            for entry in self._prefixes[digest].entries:
                for what, folder in folders.items():
                    at = (entry.text or "").find(str(folder)) if len(folder.parts) > 2 else -1
                    if at >= 0 and digest not in places and not self._project.sources.contains(str(folder)):
                        fields = describe_value(entry.text or "", at, at + len(str(folder)))
                        places[digest] = what, fields | {"path": entry.path, "cause": "path"}
        for result in results:
            for digest in sorted(first[result.owner] & places.keys())[:1]:
                what, fields = places[digest]
                yield self._volatile(result, self._prefixes[digest], f"holds the path of {what}", fields, 0)

    def _finding(self, result: CheckResult, how: str, before: Sent, after: Sent) -> Finding:
        old, new = before[result.owner], after[result.owner]
        gone = min(old - new, key=lambda digest: (self._prefixes[digest].kind != "static", digest))
        successor = max(sorted(new - old), key=partial(prefix_similarity, self._prefixes, gone))
        _, block, fields = diff_prefixes(self._prefixes[gone], self._prefixes[successor])
        if how == "with the date" and fields.get("excerpt") and not _TIME_OF_DAY.search(fields["excerpt"].after or ""):
            fields = fields | {"period": "day"}
        return self._volatile(result, self._prefixes[gone], f"changes {how}", fields, block)

    def _volatile(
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

    def _repeat(self, results: Iterable[CheckResult], factors: Factors) -> Sent:
        run = self._rerun([result.test for result in results], factors)
        self._prefixes |= run.prefixes
        return {owner: hashes_of(result.record) for owner, result in run.results.items()}


def _changed(before: Sent, after: Sent, result: CheckResult) -> bool:
    """One prefix in the place of another. Offline, a conversation may well be shorter or longer."""
    old, new = before.get(result.owner, set()), after.get(result.owner, set())
    return bool(old - new and new - old)
