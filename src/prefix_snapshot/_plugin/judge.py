"""Runs the rules on a ledger, and compares it with the store."""

from collections.abc import Iterable

from prefix_snapshot._cache.prefix import Prefix
from prefix_snapshot._finding import Finding
from prefix_snapshot._plugin.ledger import Ledger
from prefix_snapshot._plugin.project import Project
from prefix_snapshot._plugin.results import Result
from prefix_snapshot._report.model import Invalidation
from prefix_snapshot._report.rows import request_rows
from prefix_snapshot._rules.catalog import finding
from prefix_snapshot._rules.difference import LIVE_CAUSES
from prefix_snapshot._store.drift import Drift
from prefix_snapshot._store.observation import Observation
from prefix_snapshot._store.records import Store
from prefix_snapshot._traces.writer import trace_line


class Judge:
    def __init__(self, project: Project, store: Store) -> None:
        self._project = project
        self._store = store
        self._drift = Drift(store)

    def concerns(self, ledger: Ledger) -> bool:
        return ledger.marked.enabled and bool(ledger.entries or ledger.excuses or ledger.owner in self._store.tests)

    def result(self, ledger: Ledger, fixtures: Iterable[Ledger]) -> tuple[Result, list[Prefix]]:
        """As if the owner had passed. `fixtures` are those whose replies it may hold."""
        settings, review = self._project.settings, ledger.review()
        whole = (ledger.marked.scope or settings.scope) == "all"
        observation = Observation(review, whole, (step for fixture in fixtures for step in fixture.settled_steps))
        unused = [
            finding(
                "unused-invalidation", f"no break needed {excuse.reason!r}", source=ledger.owner, group=excuse.reason
            )
            for excuse in ledger.excuses
            if excuse not in review.excused and ledger.owner == ledger.test
        ]
        findings = ledger.graded(review.findings + unused, review)
        volatile = any(map(_shows_live_value, findings))
        drift = self._drift.findings(ledger.owner, observation)
        # An update would refuse a volatile prefix, so "record it" would be bad advice.
        drift = [found for found in drift if not (volatile and found.rule == "snapshot-missing")]
        statics = (digest for digest, prefix in observation.prefixes.items() if prefix.kind == "static")
        uses = review.uses
        result = Result(
            ledger.owner,
            ledger.test,
            passed=True,
            marked=ledger.marked,
            record=observation.record,
            first_prefix=next(statics, ""),
            findings=self._project.enforced(findings),
            drift=self._project.enforced(ledger.graded(drift, review)),
            volatile=volatile,
            uses=[(use.prefix.hash, use.request, use.provider, use.wire_format) for use in uses],
            requests=request_rows(review, with_breakpoints=bool(settings.reports)),
            invalidations=[Invalidation(excuse.reason, (ledger.owner,)) for excuse in review.excused],
            notes=review.notes,
        )
        if settings.trace:
            result.trace = "".join(trace_line(exchange, ledger.owner) for exchange, *_ in ledger.entries)
        return result, [*observation.prefixes.values(), *(use.prefix for use in uses)]


def _shows_live_value(found: Finding) -> bool:
    changed_by_itself = found.rule in ("tools-changed", "system-changed") and found.cause in LIVE_CAUSES
    return found.severity == "error" and (found.rule == "volatile-prefix" or changed_by_itself)
