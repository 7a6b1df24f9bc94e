"""Runs the rules on a log, and compares it with the store."""

from collections.abc import Iterable
from dataclasses import replace

from prefix_snapshot._analysis.engine import Engine
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._logs.writer import format_test_line
from prefix_snapshot._prefix.lead_in import template_key
from prefix_snapshot._prefix.observation import Observation
from prefix_snapshot._prefix.prefix import Prefix, text_digest
from prefix_snapshot._report.model import Invalidation
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._store.drift import DriftChecker
from prefix_snapshot._store.records import Store
from prefix_snapshot._suite.masks import MaskAdvisor
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.request_log import RequestLog
from prefix_snapshot._suite.results import CheckResult
from prefix_snapshot._text.difference import LIVE_CAUSES

_VOLATILE_FIRST = "Deal with the live value first: no update records a prefix that holds one."


class Checker:
    def __init__(self, project: Project, store: Store) -> None:
        self._project = project
        self._store = store
        self._drift = DriftChecker(store)
        self._masks = MaskAdvisor(project)

    def concerns(self, log: RequestLog) -> bool:
        return log.marker_options.enabled and bool(
            log.entries or log.invalidations or log.capture_findings or self.has_record(log.owner)
        )

    def has_record(self, owner: str) -> bool:
        return owner in self._store.tests

    def result(
        self, log: RequestLog, fixtures: Iterable[RequestLog], others: Iterable[Finding] = ()
    ) -> tuple[CheckResult, list[Prefix]]:
        """As if the owner had passed. `fixtures` are those whose replies it may hold."""
        settings = self._project.settings
        whole = (log.marker_options.scope or settings.config.scope) == "all"
        engine = log.run_engine()
        result = CheckResult(log.owner, log.test, passed=True, marker_options=log.marker_options)
        result.requests = engine.rows(with_breakpoints=bool(settings.reports))
        replies = (request for fixture in fixtures for request in fixture.setup_requests)
        observation = Observation(engine.requests, engine.context.recipe, whole, replies)
        findings = engine.findings + _unused_excuses(log, engine)
        findings += [replace(found, source=log.owner) for found in (*log.capture_findings, *others)]
        drift = self._drift.findings(log.owner, observation)
        self._add_findings(result, log, engine, observation, findings, drift)
        statics = (digest for digest, prefix in observation.prefixes.items() if prefix.kind == "static")
        result.record, result.first_prefix = observation.record, next(statics, "")
        result.prefix_uses = [(use.prefix.hash, use.request, use.provider, use.wire_format) for use in engine.uses]
        result.invalidations = [Invalidation(excuse.reason, (log.owner,)) for excuse in engine.excused]
        result.notes = engine.notes
        result.unstored_templates = {
            (text_digest(repr(key)), request.prompt.digests)
            for request in observation.unstored
            if (key := template_key(request))
        }
        if settings.trace:
            result.trace = "".join(format_test_line(exchange, log.owner) for exchange, *_ in log.entries)
        prefixes = [*observation.prefixes.values()]
        return result, [*prefixes, *(use.prefix for use in engine.uses)]

    def _add_findings(
        self,
        result: CheckResult,
        log: RequestLog,
        engine: Engine,
        seen: Observation,
        findings: list[Finding],
        drift: list[Finding],
    ) -> None:
        above_the_wire = any(each.approximate or each.is_inferred for each, *_ in log.entries)
        if above_the_wire and not any(found.rule == "volatile-prefix" for found in findings):
            findings += [replace(found, source=log.owner) for found in self._masks.find_machine_paths(seen)]
        findings = [
            self._masks.add_mask_advice(found, seen, above_the_wire)
            for found in log.finalize_findings(findings, engine)
        ]
        result.is_volatile = any(map(_shows_live_value, findings))
        if result.is_volatile:
            drift = [replace(found, fix=_VOLATILE_FIRST) for found in drift if found.rule != "snapshot-missing"]
        else:
            drift = [self._masks.add_mask_advice(found, seen, above_the_wire) for found in drift]
        result.findings = self._project.apply_strict(findings)
        result.drift = self._project.apply_strict(log.finalize_findings(drift, engine))


def _unused_excuses(log: RequestLog, engine: Engine) -> list[Finding]:
    return [
        make_finding("unused-invalidation", f"no break needed {excuse.reason!r}", source=log.owner, group=excuse.reason)
        for excuse in log.invalidations
        if excuse not in engine.excused and log.owner == log.test
    ]


def _shows_live_value(found: Finding) -> bool:
    changed_by_itself = found.rule in ("tools-changed", "system-changed") and found.cause in LIVE_CAUSES
    return found.severity == "error" and (found.rule == "volatile-prefix" or changed_by_itself)
