"""Runs the rules on the requests of one test or fixture, and compares those requests with the store."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from prefix_snapshot._analysis.engine import Engine
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._logs.writer import format_test_line
from prefix_snapshot._prefix.lead_in import template_key
from prefix_snapshot._prefix.observation import Observation
from prefix_snapshot._prefix.prefix import Prefix, text_digest
from prefix_snapshot._prefix.recipe import Recipe
from prefix_snapshot._prefix.record import messages_of
from prefix_snapshot._report.model import Invalidation
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._store.drift import DriftChecker
from prefix_snapshot._store.records import Store, hashes_of
from prefix_snapshot._suite.live_value_advice import LiveValueAdvisor
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.request_log import RequestLog
from prefix_snapshot._suite.results import CheckResult
from prefix_snapshot._text.difference import LIVE_CAUSES

_VOLATILE_FIRST = "Deal with the live value first: no update records a prefix that holds one."


class Checker:
    def __init__(self, project: Project, store: Store) -> None:
        self._project = project
        self._store = store
        self._drift = DriftChecker(store, project.spelling.gains_test_input)
        self._advisor = LiveValueAdvisor(project)
        self._adapted_recipes: dict[tuple[frozenset[str], bool], Recipe] = {}

    def has_work(self, log: RequestLog) -> bool:
        """Whether a log holds anything to check, or its owner has a record to be checked against."""
        return log.marker_options.enabled and bool(
            log.entries or log.invalidations or log.capture_findings or self.has_record(log.owner)
        )

    def has_record(self, owner: str) -> bool:
        return owner in self._store.tests

    def check(
        self, log: RequestLog, fixtures: Iterable[RequestLog], other_findings: Iterable[Finding] = ()
    ) -> tuple[CheckResult, list[Prefix]]:
        """Return the result as if the owner had passed, and its prefixes. It may hold replies that `fixtures` got."""
        settings = self._project.settings
        engine = log.run_engine()
        result = CheckResult(log.owner, log.test, passed=True, marker_options=log.marker_options)
        result.requests = engine.rows(with_breakpoints=bool(settings.reports))

        with_messages = (log.marker_options.scope or settings.config.scope) == "all"
        fixture_requests = [request for fixture in fixtures for request in fixture.setup_requests]

        def observe(recipe: Recipe) -> Observation:
            return Observation(engine.requests, recipe, with_messages, fixture_requests, engine.context.boundaries)

        observation = observe(engine.context.recipe)
        as_recorded = self._match_recorded_forms(log.owner, observation, observe)
        findings = engine.findings + _find_unused_declarations(log, engine)
        others = (*log.capture_findings, *other_findings, *self._advisor.find_pinned_times(observation))
        findings += [replace(finding, source=log.owner) for finding in others]
        self._add_findings(result, log, engine, observation, findings, self._drift.find_drift(log.owner, as_recorded))

        # An update puts placeholders into an older record. Any other record keeps its forms.
        stored = observation if settings.update and log.owner in self._store.older_tests else as_recorded
        if stored is not as_recorded:
            result.rehashed = _map_hashes(as_recorded, observation)
        statics = (digest for digest, prefix in stored.prefixes.items() if prefix.kind == "static")
        result.record, result.first_prefix = stored.record, next(statics, "")
        result.prefix_uses = [(use.prefix.hash, use.request, use.provider, use.wire_format) for use in engine.uses]
        result.invalidations = [Invalidation(declaration.reason, (log.owner,)) for declaration in engine.excused]
        result.notes = engine.notes | self._advisor.list_notes(observation)
        result.unstored_templates = {
            (text_digest(repr(key)), request.prompt.digests)
            for request in observation.unstored
            if (key := template_key(request))
        }
        if settings.trace:
            result.trace = "".join(format_test_line(exchange, log.owner) for exchange, *_ in log.entries)
        return result, [*stored.prefixes.values(), *(use.prefix for use in engine.uses)]

    def _match_recorded_forms(
        self, owner: str, observation: Observation, observe: Callable[[Recipe], Observation]
    ) -> Observation:
        """Return the observation with each text in the form that the owner's record has: placeholder or literal."""
        recorded = self._store.tests.get(owner)
        if not recorded or recorded == observation.record:
            return observation
        prefixes = filter(None, map(self._store.prefixes.get, hashes_of(recorded)))
        digests = {entry.digest for prefix in prefixes for entry in prefix.entries}
        digests.update(turn for part in map(messages_of, recorded) for turn in (*part.opening, *part.turns))
        key = frozenset(digests), owner in self._store.older_tests
        if key not in self._adapted_recipes:
            self._adapted_recipes = {key: self._project.context.recipe.adapt_to(key[0], is_older=key[1])}
        return observe(self._adapted_recipes[key])

    def _add_findings(
        self,
        result: CheckResult,
        log: RequestLog,
        engine: Engine,
        observation: Observation,
        findings: list[Finding],
        drift: list[Finding],
    ) -> None:
        findings = [
            self._advisor.advise_boundary(finding, observation) for finding in log.finalize_findings(findings, engine)
        ]
        result.is_volatile = any(map(_shows_live_value, findings))
        if result.is_volatile:
            drift = [replace(finding, fix=_VOLATILE_FIRST) for finding in drift if finding.rule != "snapshot-missing"]
        result.findings = self._project.apply_strict(findings)
        result.drift = self._project.apply_strict(log.finalize_findings(drift, engine))


def _map_hashes(old: Observation, new: Observation) -> dict[str, str]:
    """Return the new hash of each prefix and turn that two observations of the same requests hash differently."""
    return {one: other for one, other in zip(old.hashes_in_order, new.hashes_in_order, strict=False) if one != other}


def _find_unused_declarations(log: RequestLog, engine: Engine) -> list[Finding]:
    return [
        make_finding("unused-invalidation", f"no break needed {unused.reason!r}", source=log.owner, group=unused.reason)
        for unused in log.invalidations
        if unused not in engine.excused and log.owner == log.test
    ]


def _shows_live_value(finding: Finding) -> bool:
    changed_by_itself = finding.rule in ("tools-changed", "system-changed") and finding.cause in LIVE_CAUSES
    return finding.severity == "error" and (finding.rule == "volatile-prefix" or changed_by_itself)
