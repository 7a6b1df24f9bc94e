"""Checks the requests of one command: by the rules alone, or as those of one test."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from prefix_snapshot._analysis.analyzer import check_min_hit_rate
from prefix_snapshot._analysis.engine import Engine
from prefix_snapshot._core.errors import InputError
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._report.model import Report
from prefix_snapshot._store.records import Store
from prefix_snapshot._suite.checker import Checker
from prefix_snapshot._suite.marker_options import MarkerOptions
from prefix_snapshot._suite.owners import make_command_owner, parse_command_name
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.request_log import RequestLog
from prefix_snapshot._suite.results import WorkerPayload
from prefix_snapshot._suite.run import Absences, Run
from prefix_snapshot._suite.verdict import Verdict, reach_verdict

_PART_BYTES = 16 << 20
"""The rules start from a cold cache after about so much new text, so that hours of traffic fit into memory."""
_BYTES_PER_TOKEN, _BYTES_PER_REQUEST = 4, 2000


class CommandCheck:
    """The store is read at once, so that a damaged one is refused before the command starts."""

    def __init__(self, project: Project, name: str, *, uses_store: bool) -> None:
        self._project = project
        self._owner = make_command_owner(name)
        self._store = project.open_store() if uses_store else None
        # The stand-in's usage is only our own estimate, by a cache that forgets to save memory.
        self._ignored_rules = ("observed-miss",) if project.settings.offline else ()
        self.run = Run(command=self._owner)

    def check(self, exchanges: Iterable[Exchange], proxy_findings: list[Finding], failure: str) -> Verdict:
        """A `failure` says why the requests may be incomplete. They are then not compared, and not recorded."""
        if self._store is None:
            return self._apply_rules(exchanges, proxy_findings)
        project = self._project
        log = RequestLog(self._owner, self._owner, MarkerOptions(ignore=frozenset(self._ignored_rules)), [], project)
        for exchange in exchanges:
            log.add(exchange)
        result, prefixes = Checker(project, self._store).check(log, (), proxy_findings)
        if failure := failure or ("" if result.requests else "there was no request to check"):
            result.passed, result.drift = False, []
        self.run.add(WorkerPayload([result], prefixes, finished=self._owner))
        verdict = reach_verdict(self.run, self._store, project, None, (), interrupted=bool(failure))
        if failure:
            left_out = "written" if project.settings.update else "compared with the store"
            verdict.update_summary = f"nothing was {left_out}: {failure}"
        return verdict

    def prune(self) -> Verdict:
        assert self._store is not None
        if self._owner not in self._store.tests:
            names = ", ".join(sorted(filter(None, map(parse_command_name, self._store.tests)))) or "none"
            raise InputError(f"there is no record named {parse_command_name(self._owner)}. Recorded commands: {names}")
        self.run.absences = Absences([self._owner], [])
        return reach_verdict(self.run, self._store, self._project, None, (), interrupted=False)

    def _apply_rules(self, exchanges: Iterable[Exchange], proxy_findings: list[Finding]) -> Verdict:
        project, report, remaining = self._project, Report(), iter(exchanges)
        while self._check_next_part(remaining, report):
            pass
        if (parts := len({row.source for row in report.requests})) > 1:
            report.notes.append(f"checked in {parts} parts, each from a cold cache. `audit` takes a longer trace")
        findings = [*report.findings, *(replace(finding, source=self._owner) for finding in proxy_findings)]
        findings += check_min_hit_rate(report.predicted, project.settings.config)
        report.findings = project.apply_strict(project.apply_severities(findings, self._ignored_rules))
        return Verdict(Store(), report)

    def _check_next_part(self, exchanges: Iterator[Exchange], report: Report) -> bool:
        """Add a part's results to the report, and return whether the part ended because it was full."""
        source = f"{self._owner} from request {len(report.requests) + 1}" if report.requests else self._owner
        engine, size = Engine(source, self._project.context, shares_prompts=True), 0
        while size <= _PART_BYTES and (exchange := next(exchanges, None)):
            seen = len(engine.requests)
            engine.add(exchange)
            new_tokens = sum(request.predicted.total - request.predicted.read for request in engine.requests[seen:])
            size += _BYTES_PER_REQUEST + _BYTES_PER_TOKEN * new_tokens
        report.findings += engine.findings
        report.requests += engine.rows(with_breakpoints=bool(self._project.settings.reports))
        report.notes += sorted(engine.notes.difference(report.notes))
        return size > _PART_BYTES
