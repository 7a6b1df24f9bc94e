"""The requests of one test or fixture, with what it declared around them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property
from threading import get_ident

from prefix_snapshot._analysis.engine import DeclaredInvalidation, Engine
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.prefix import PrefixEntry
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._rules.catalog import make_finding
from prefix_snapshot._suite.marker_options import MarkerOptions
from prefix_snapshot._suite.project import Project
from prefix_snapshot._suite.watched_prompt import UNKNOWN_PROMPT, settle_prompt

_conversation: ContextVar[str | None] = ContextVar("prefix_snapshot_conversation", default=None)


class RequestLog:
    def __init__(
        self,
        owner: str,
        test: str,
        marker_options: MarkerOptions,
        declarations: list[DeclaredInvalidation],
        project: Project,
    ) -> None:
        self.owner = owner
        self.test = test
        """The test during which the owner first ran."""
        self.passed = True
        self.is_asserted_on = False
        """Whether the test has read a hit rate, so that its own assertion may fail for our reason."""
        self.marker_options = marker_options
        self.project = project
        self._entries: list[tuple[Exchange, str | None, tuple[DeclaredInvalidation, ...]]] = []
        self.capture_findings: list[Finding] = []
        """Findings about calls that could not be recorded, and so never reached a rule."""
        self.invalidations = declarations
        self._in_force = tuple(declarations)
        self._open_conversations: list[tuple[int, str]] = []

    def add(self, exchange: Exchange) -> None:
        name = _conversation.get()
        if name is None and self._open_conversations:
            # A new thread starts with an empty context. A task that is outside the block stays outside.
            thread, latest = self._open_conversations[-1]
            name = latest if thread != get_ident() else None
        self._entries.append((exchange, name, self._in_force))

    @property
    def entries(self) -> list[tuple[Exchange, str | None, tuple[DeclaredInvalidation, ...]]]:
        """Return each call once. A watched function's view of a call is added only if it guards more text."""
        entries = [entry for entry in self._entries.copy() if self._has_known_prompt(entry[0])]
        return [entry for entry in entries if not _is_guarded_elsewhere(entry[0], self.project)]

    def _has_known_prompt(self, exchange: Exchange) -> bool:
        if not exchange.candidate_names or settle_prompt(exchange, self.project):
            return True
        finding = make_finding("capture-failed", UNKNOWN_PROMPT, group=UNKNOWN_PROMPT)
        if not (exchange.also_seen_as or finding in self.capture_findings):
            self.capture_findings.append(finding)
        return False

    @contextmanager
    def declaring(self, declaration: DeclaredInvalidation) -> Iterator[None]:
        self.invalidations.append(declaration)
        self._in_force = (declaration, *self._in_force)
        try:
            yield
        finally:
            self._in_force = tuple(other for other in self._in_force if other is not declaration)

    @contextmanager
    def conversation(self, name: str) -> Iterator[None]:
        token, opened = _conversation.set(name), (get_ident(), name)
        self._open_conversations.append(opened)
        try:
            yield
        finally:
            self._open_conversations.remove(opened)
            _conversation.reset(token)

    def run_engine(self) -> Engine:
        engine = Engine(self.owner, self.project.context)
        for entry in self.entries:
            engine.add(*entry)
        return engine

    @cached_property
    def setup_requests(self) -> list[SimulatedRequest]:
        """Return the requests of a fixture that has been set up. Many tests ask for them."""
        return self.run_engine().requests

    def finalize_findings(self, findings: list[Finding], engine: Engine) -> list[Finding]:
        """Return the findings that count for this owner, each with the line that made its call."""
        graded = self.project.apply_severities(findings, self.marker_options.ignore)
        for index, finding in enumerate(graded):
            if finding.request and (caller := engine.requests[finding.request - 1].caller):
                graded[index] = replace(finding, location=self.project.call_location(*caller))
        return graded


def static_entries(exchanges: Iterable[Exchange], project: Project) -> list[PrefixEntry]:
    """Return the tools and the text that a snapshot of these requests would hold."""
    engine = Engine("", project.context)
    for exchange in exchanges:
        engine.add(exchange, None, ())
    prefixes = filter(None, map(project.context.recipe.static, engine.requests))
    return [entry for prefix in prefixes for entry in prefix.blocks]


def _is_guarded_elsewhere(watched: Exchange, project: Project) -> bool:
    if not watched.also_seen_as:
        return False
    wanted, held = static_entries([watched], project), static_entries(watched.also_seen_as, project)
    text = "\n".join(entry.text or "" for entry in held)
    # Each level spells a tool in its own way.
    has_tools = sum(entry.label == "tool" for entry in held) >= sum(entry.label == "tool" for entry in wanted)
    return has_tools and all((entry.text or "").strip() in text for entry in wanted if entry.label != "tool")
