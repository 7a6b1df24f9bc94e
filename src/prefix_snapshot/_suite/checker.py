"""Runs the rules on a log, and compares it with the store."""

from collections.abc import Iterable
from dataclasses import replace

from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.observation import Observation
from prefix_snapshot._prefix.recipe import Prefix
from prefix_snapshot._report.model import Invalidation
from prefix_snapshot._rules.catalog import finding
from prefix_snapshot._store.drift import Drift
from prefix_snapshot._store.records import Store
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.request_log import RequestLog
from prefix_snapshot._suite.results import Result
from prefix_snapshot._text.difference import LIVE_CAUSES
from prefix_snapshot._traces.writer import trace_line


class Checker:
    def __init__(self, project: Project, store: Store) -> None:
        self._project = project
        self._store = store
        self._drift = Drift(store)

    def concerns(self, log: RequestLog) -> bool:
        return log.marked.enabled and bool(log.entries or log.excuses or _own(log) or log.owner in self._store.tests)

    def result(self, log: RequestLog, fixtures: Iterable[RequestLog]) -> tuple[Result, list[Prefix]]:
        """As if the owner had passed. `fixtures` are those whose replies it may hold."""
        settings, engine = self._project.settings, log.engine()
        whole = (log.marked.scope or settings.config.scope) == "all"
        observation = Observation(
            engine.steps,
            engine.criteria.recipe,
            whole,
            (step for fixture in fixtures for step in fixture.settled_steps),
        )
        unused = [
            finding("unused-invalidation", f"no break needed {excuse.reason!r}", source=log.owner, group=excuse.reason)
            for excuse in log.excuses
            if excuse not in engine.excused and log.owner == log.test
        ]
        findings = log.graded(engine.findings + _own(log) + unused, engine)
        volatile = any(map(_shows_live_value, findings))
        drift = self._drift.findings(log.owner, observation)
        # An update would refuse a volatile prefix, so "record it" would be bad advice.
        drift = [found for found in drift if not (volatile and found.rule == "snapshot-missing")]
        statics = (digest for digest, prefix in observation.prefixes.items() if prefix.kind == "static")
        uses = engine.uses
        result = Result(
            log.owner,
            log.test,
            passed=True,
            marked=log.marked,
            record=observation.record,
            first_prefix=next(statics, ""),
            findings=self._project.enforced(findings),
            drift=self._project.enforced(log.graded(drift, engine)),
            volatile=volatile,
            uses=[(use.prefix.hash, use.request, use.provider, use.wire_format) for use in uses],
            requests=engine.rows(with_breakpoints=bool(settings.reports)),
            invalidations=[Invalidation(excuse.reason, (log.owner,)) for excuse in engine.excused],
            notes=engine.notes,
        )
        if settings.trace:
            result.trace = "".join(trace_line(exchange, log.owner) for exchange, *_ in log.entries)
        return result, [*observation.prefixes.values(), *(use.prefix for use in uses)]


def _own(log: RequestLog) -> list[Finding]:
    return [replace(found, source=log.owner) for found in getattr(log, "findings", ())]


def _shows_live_value(found: Finding) -> bool:
    changed_by_itself = found.rule in ("tools-changed", "system-changed") and found.cause in LIVE_CAUSES
    return found.severity == "error" and (found.rule == "volatile-prefix" or changed_by_itself)
