"""Runs the cache model and the rules over the requests of one test, trace or log, one at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from math import inf

from prefix_snapshot._analysis.config import Config, compile_patterns
from prefix_snapshot._analysis.finding_counter import FindingCounter
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.recipe import Recipe
from prefix_snapshot._prefix.static import Boundaries, find_static_prefix
from prefix_snapshot._providers import RequestParser, UnreadableRequest
from prefix_snapshot._providers.models import AS_OF
from prefix_snapshot._providers.reply import Reply
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._replay.simulation import Simulation
from prefix_snapshot._report.model import BreakpointMark, RequestRow
from prefix_snapshot._rules.across_prefixes import find_variants
from prefix_snapshot._rules.breaks import find_breaks
from prefix_snapshot._rules.catalog import BREAK_RULES, RULES, checks_for, make_finding
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.rule import Rule, Trigger
from prefix_snapshot._rules.variants import PrefixIndex, SentPrefix
from prefix_snapshot._text.credentials import hide_url_secrets

MIN_UNCACHED_TOKENS = 1024


class AnalysisContext:
    """What the engines of one run share: the configuration, and what it has already been applied to."""

    def __init__(
        self,
        config: Config | None = None,
        appears_in_source: Callable[[str], bool] = lambda text: False,
    ) -> None:
        self.config = config = config or Config()
        self.boundaries = Boundaries(None if config.boundary is None else compile_patterns(config.boundary))
        self.recipe = Recipe(compile_patterns(config.mask))
        self.reader = RequestParser()
        self.appears_in_source = appears_in_source
        """Whether a text is written out in one of the project's files."""


@dataclass(eq=False)
class DeclaredInvalidation:
    """A break that a test declares as deliberate."""

    reason: str
    rules: frozenset[str] = BREAK_RULES
    times: int | None = None


class Engine:
    """Add the exchanges in order, then read the results.

    With `folding`, a step gives up its prompt once a later one holds all of it.
    `horizon` and `lifetime` are those of the `Simulation`.
    """

    def __init__(
        self,
        source: str = "",
        context: AnalysisContext | None = None,
        *,
        folding: bool = False,
        horizon: float = inf,
        lifetime: float | None = None,
    ) -> None:
        self.source = source
        self.context = context = context or AnalysisContext()
        self.requests: list[SimulatedRequest] = []
        self.uses: list[SentPrefix] = []
        """The first use of each static prefix that starts a conversation or an agent's part in one."""
        self.excused: dict[DeclaredInvalidation, set[int]] = {}
        """The requests that each one excused."""
        self._folding = folding
        self._simulation = Simulation(context.reader, horizon, lifetime)
        budget = context.config.dynamic_budget
        self._rule_context = RuleContext(
            context.boundaries,
            context.recipe,
            budget,
            context.appears_in_source,
            self.requests,
        )
        self._with_head_findings: set[SimulatedRequest] = set()
        self._opened: set[tuple[str, bytes]] = set()
        self._used: set[str] = set()
        self._prefixes = PrefixIndex()
        self._tally = FindingCounter(source)
        self._new: list[Finding] = []

    def simulate(
        self, exchange: Exchange, name: str | None = None, is_repeat: Callable[[Reply], bool] | None = None
    ) -> list[SimulatedRequest]:
        """The cache model alone: no rule runs, and no step is kept. Raises `UnreadableRequest`."""
        simulated_requests = self._simulation.add(exchange, name, is_repeat)
        for request in simulated_requests:
            inherited = request.parent.static if request.parent else None
            static = find_static_prefix(request, self.context.boundaries, inherited)
            request.static = inherited if inherited and inherited == static else static
        return simulated_requests

    def add(
        self, exchange: Exchange, name: str | None = None, excuses: Iterable[DeclaredInvalidation] = ()
    ) -> list[Finding]:
        """Returns the new findings. `name` puts the request into a conversation by hand."""
        self._new = []
        try:
            simulated_requests = self.simulate(exchange, name)
        except UnreadableRequest as problem:
            self._keep(
                make_finding(
                    "unreadable-request", f"a request to {hide_url_secrets(exchange.url) or 'an LLM'}: {problem}"
                ),
                None,
            )
            return self._new
        for request in simulated_requests:
            self.requests.append(request)
            if exchange.is_sent:
                self._check(request, excuses)
            else:
                self._run("head", request)
            if self._folding and request.parent:
                request.parent.share_prompt_with(request)
        return self._new

    @property
    def findings(self) -> list[Finding]:
        """All so far, with their counts."""
        tally = FindingCounter(self.source, self._tally)
        for _, check in checks_for("end"):
            for request, found in check(self.requests, self._rule_context):
                tally.count(found, request)
        findings = []
        for found, request, repeats in tally.counted():
            if repeats:
                found = replace(found, occurrences=1 + repeats, recurring=found.recurring or found.rule in BREAK_RULES)
            findings.append(self._advised(found, request))
        return sorted(findings, key=lambda found: found.request or 0)

    @property
    def notes(self) -> set[str]:
        models = {
            (prompt.model, prompt.policy.assumed_rules)
            for prompt in (request.shared_prompt for request in self.requests)
        }
        return {
            f"{model or 'A model without a name'} is not in the cache data of {AS_OF}, and got the rules of {assumed}"
            for model, assumed in models
            if assumed
        }

    def rows(self, *, with_breakpoints: bool = True) -> list[RequestRow]:
        rows = []
        for request in self.requests:
            prompt = request.shared_prompt
            points = request.breakpoints if with_breakpoints else ()
            marks = tuple(
                [BreakpointMark(prompt.path(end - 1), prompt.tokens_before(end), ttl) for end, ttl, _ in points]
            )
            place = self.source, request.number, request.conversation
            usage = request.predicted, request.reply.usage
            rows.append(RequestRow(*place, prompt.policy.provider, prompt.model, *usage, marks))
        return rows

    def _check(self, request: SimulatedRequest, excuses: Iterable[DeclaredInvalidation]) -> None:
        parent, prompt = request.parent, request.prompt
        for rule, message, path, severity in prompt.policy.rejections(prompt):
            self._keep(make_finding(rule, message, path=path, severity=severity), request)
        same_static = parent is not None and parent.static is request.static
        is_volatile = False
        is_known = (
            same_static
            and request.extends_parent
            and not prompt.instructions
            and parent not in self._with_head_findings
        )
        if not is_known and (findings := self._run("head", request)):
            self._with_head_findings.add(request)
            is_volatile = any(found.rule == "volatile-prefix" and found.severity == "error" for found in findings)
        if request.predicted.uncached >= MIN_UNCACHED_TOKENS or not request.breakpoints:
            self._run("uncached", request)
        if request.reply.usage and not request.reply.usage.read:
            self._run("unread", request)
        broken = find_breaks(request, self._is_reported)
        for found in broken:
            if not self._excuse(found.rule, request, excuses):
                self._keep(found, request)
        if request.miss and not broken:
            self._run("miss", request)
        if parent is None:
            self._run("opener", request)
            self._excuse_a_fresh_start(request, excuses)
        if (
            request.static.key
            and not is_volatile
            and not (same_static or (parent and parent.static.key == request.static.key))
        ):
            explained = any(found.rule in ("tools-changed", "system-changed") for found in broken)
            if not explained:
                self._compare_prefix(request)

    def _is_reported(self, rule: Rule) -> bool:
        return self._tally.has(rule, self.requests[-1].conversation)

    def _run(self, occasion: Trigger, request: SimulatedRequest) -> list[Finding]:
        context = self._rule_context
        findings = [
            found for _, check in checks_for(occasion, request.prompt.approximate) for found in check(request, context)
        ]
        for found in findings:
            self._keep(found, request)
        return findings

    def _compare_prefix(self, request: SimulatedRequest) -> None:
        prefix = self.context.recipe.static(request)
        if prefix and prefix.hash not in self._used:
            self._used.add(prefix.hash)
            self.uses.append(
                SentPrefix(
                    prefix, self.source, request.number, request.prompt.policy.provider, request.prompt.wire_format
                )
            )
            for found, _ in find_variants(self.uses[-1:], self.context.appears_in_source, self._prefixes):
                self._keep(found, request)

    def _excuse_a_fresh_start(self, request: SimulatedRequest, excuses: Iterable[DeclaredInvalidation]) -> None:
        """A summary in place of the whole history looks like a new conversation. Declaring it is still right."""
        if (request.prompt.model, request.static.key) in self._opened:
            for excuse in excuses:
                if "messages-changed" in excuse.rules:
                    self.excused.setdefault(excuse, set())
        elif request.static.key:
            self._opened.add((request.prompt.model, request.static.key))

    def _excuse(self, rule: str, request: SimulatedRequest, excuses: Iterable[DeclaredInvalidation]) -> bool:
        for excuse in excuses:
            requests = self.excused.get(excuse, set())
            spent = excuse.times is not None and len(requests - {request.number}) >= excuse.times
            if rule in excuse.rules and not spent:
                self.excused[excuse] = requests | {request.number}
                return True
        return False

    def _keep(self, found: Finding, request: SimulatedRequest | None) -> None:
        if first := self._tally.count(found, request):
            self._new.append(self._advised(first, request))

    def _advised(self, found: Finding, request: SimulatedRequest | None) -> Finding:
        advice = RULES[found.rule].advice
        return replace(found, fix=advice(request, self._rule_context)) if advice else found
