"""Runs the cache model and the rules over the requests of one test, trace or log, one at a time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import inf

from prefix_snapshot._analysis.config import Config, compile_patterns
from prefix_snapshot._analysis.finding_counter import FindingCounter
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.local_values import LocalValueFinder
from prefix_snapshot._prefix.recipe import KeepSpelledOut, Recipe
from prefix_snapshot._prefix.static import Boundaries, find_static_prefix
from prefix_snapshot._providers.models import AS_OF
from prefix_snapshot._providers.parsing import RequestParser, UnreadableRequest
from prefix_snapshot._replay.accounting import settle_account
from prefix_snapshot._replay.request import SimulatedRequest
from prefix_snapshot._replay.scenarios import list_scenarios
from prefix_snapshot._replay.simulation import Outcome, Simulation
from prefix_snapshot._report.model import BreakpointMark, RequestRow
from prefix_snapshot._rules import triggers
from prefix_snapshot._rules.breaks import find_breaks
from prefix_snapshot._rules.catalog import BREAK_RULES, RULES, list_checks, make_finding
from prefix_snapshot._rules.context import RuleContext
from prefix_snapshot._rules.loss import settle_break
from prefix_snapshot._rules.rule import Rule
from prefix_snapshot._rules.similar_prefixes import find_variants
from prefix_snapshot._rules.triggers import RequestCheck, Trigger
from prefix_snapshot._rules.variants import PrefixIndex, SentPrefix
from prefix_snapshot._text.credentials import hide_url_secrets

MIN_UNCACHED_TOKENS = 1024


class AnalysisContext:
    """What the engines of one run share: the configuration, and the objects that remember work on repeated text."""

    def __init__(
        self,
        config: Config | None = None,
        appears_in_source: Callable[[str], bool] = lambda text: False,
        local_values: LocalValueFinder | None = None,
        keep_spelled_out: KeepSpelledOut | None = None,
    ) -> None:
        self.config = config = config or Config()
        self.boundaries = Boundaries(None if config.boundary is None else compile_patterns(config.boundary))
        self.recipe = Recipe(compile_patterns(config.mask), local_values, keep_spelled_out)
        self.parser = RequestParser()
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

    With `shares_prompts`, a request drops its prompt once a later request's prompt holds all of it, to save memory.
    `horizon` and `lifetime` are those of the `Simulation`.
    """

    def __init__(
        self,
        source: str = "",
        context: AnalysisContext | None = None,
        *,
        shares_prompts: bool = False,
        horizon: float = inf,
        lifetime: float | None = None,
    ) -> None:
        self.source = source
        self.context = context = context or AnalysisContext()
        self.requests: list[SimulatedRequest] = []
        self.uses: list[SentPrefix] = []
        """The first use of each static prefix that starts a conversation, or an agent's part in a conversation."""
        self.excused: dict[DeclaredInvalidation, set[int]] = {}
        """The numbers of the requests whose breaks each declaration excused."""
        self._shares_prompts = shares_prompts
        self._simulation = Simulation(context.parser, horizon, lifetime, list_scenarios(horizon))
        self._rule_context = RuleContext(
            context.boundaries, context.recipe, context.config.dynamic_budget, context.appears_in_source, self.requests
        )
        self._with_prefix_findings: set[SimulatedRequest] = set()
        self._opened_prefixes: set[tuple[str, bytes]] = set()
        self._used_hashes: set[str] = set()
        self._prefix_index = PrefixIndex()
        self._counter = FindingCounter(source)
        self._new_findings: list[Finding] = []

    def simulate_all(self, exchanges: Sequence[Exchange], name: str | None = None) -> list[Outcome]:
        """Run the cache model without the rules, and keep no request."""
        outcomes = self._simulation.add_all(exchanges, name)
        for outcome in outcomes:
            for request in outcome if isinstance(outcome, list) else ():
                inherited = request.parent.static if request.parent else None
                static = find_static_prefix(request, self.context.boundaries, inherited)
                request.static = inherited if inherited and inherited == static else static
        return outcomes

    def add(
        self, exchange: Exchange, name: str | None = None, declarations: Iterable[DeclaredInvalidation] = ()
    ) -> list[Finding]:
        """Return the findings that are new with an exchange. A `name` puts it into the conversation of that name."""
        return self.check(exchange, self.simulate_all([exchange], name)[0], declarations)

    def check(
        self, exchange: Exchange, outcome: Outcome, declarations: Iterable[DeclaredInvalidation] = ()
    ) -> list[Finding]:
        """Run the rules on what `simulate_all` gave for an exchange, and return the findings that are new."""
        self._new_findings = []
        if isinstance(outcome, UnreadableRequest):
            message = f"a request to {hide_url_secrets(exchange.url) or 'an LLM'}: {outcome}"
            self._report(make_finding("unreadable-request", message), None)
            return self._new_findings
        for request in outcome:
            self.requests.append(request)
            if exchange.is_sent:
                self._check_request(request, declarations)
            else:
                self._run_checks(triggers.NEW_PREFIX, request)
            if self._shares_prompts and request.parent:
                request.parent.share_prompt_with(request)
        return self._new_findings

    @property
    def findings(self) -> list[Finding]:
        """Return all findings so far, each with the number of its occurrences."""
        counter = FindingCounter(self.source, self._counter)
        for check in list_checks(triggers.ALL_REQUESTS):
            for subject, finding in check(self.requests, self._rule_context):
                counter.count(finding, subject)
        findings = []
        for finding, request, repeats in counter.list_causes():
            if repeats:
                recurring = finding.recurring or finding.rule in BREAK_RULES
                finding = replace(finding, occurrences=1 + repeats, recurring=recurring)
            findings.append(self._add_advice(finding, request))
        return sorted(findings, key=lambda finding: finding.request or 0)

    @property
    def notes(self) -> set[str]:
        prompts = (request.shared_prompt for request in self.requests)
        return {
            f"{model or 'A model without a name'} is not in the cache data of {AS_OF}, and got the rules of {assumed}"
            for model, assumed in {(prompt.model, prompt.policy.assumed_rules) for prompt in prompts}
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
            usage = request.predicted, request.observed
            rows.append(RequestRow(*place, prompt.policy.provider, prompt.model, *usage, marks))
        return rows

    def _check_request(self, request: SimulatedRequest, declarations: Iterable[DeclaredInvalidation]) -> None:
        parent, prompt = request.parent, request.prompt
        for rule, message, path, severity in prompt.policy.rejections(prompt):
            self._report(make_finding(rule, message, path=path, severity=severity), request)

        same_static = parent is not None and parent.static is request.static
        only_adds_messages = same_static and request.extends_parent and not prompt.instructions
        is_volatile = False
        if (not only_adds_messages or parent in self._with_prefix_findings) and (
            findings := self._run_checks(triggers.NEW_PREFIX, request)
        ):
            self._with_prefix_findings.add(request)
            is_volatile = any((finding.rule, finding.severity) == ("volatile-prefix", "error") for finding in findings)
        if request.predicted.uncached >= MIN_UNCACHED_TOKENS or not request.breakpoints:
            self._run_checks(triggers.MUCH_UNCACHED, request)
        if request.observed and not request.observed.read:
            self._run_checks(triggers.NO_CACHE_READ, request)

        breaks = find_breaks(request, self._is_reported)
        if breaks or request.miss:
            self._report_losses(request, breaks, declarations)
        if parent is None:
            self._run_checks(triggers.FIRST_REQUEST, request)
            self._accept_declared_summary(request, declarations)

        has_new_prefix = request.static.key and not (
            same_static or (parent and parent.static.key == request.static.key)
        )
        if has_new_prefix and not is_volatile and {"tools-changed", "system-changed"}.isdisjoint(map(_rule_of, breaks)):
            self._compare_with_earlier_prefixes(request)

    def _report_losses(
        self, request: SimulatedRequest, breaks: list[Finding], declarations: Iterable[DeclaredInvalidation]
    ) -> None:
        account = settle_account(request, breaks[-1].rule if breaks else None, trusts_stubs=False)
        for finding in breaks:
            if not self._excuse(finding.rule, request, declarations):
                self._report(settle_break(finding, account), request)
        for check in list_checks(triggers.CACHE_MISS) if account.loss else ():
            for finding in check(request, account):
                self._report(finding, request)

    def _is_reported(self, rule: Rule) -> bool:
        return self._counter.has(rule, self.requests[-1].conversation)

    def _run_checks(self, trigger: Trigger[RequestCheck], request: SimulatedRequest) -> list[Finding]:
        checks = list_checks(trigger, request.prompt.approximate)
        findings = [finding for check in checks for finding in check(request, self._rule_context)]
        for finding in findings:
            self._report(finding, request)
        return findings

    def _compare_with_earlier_prefixes(self, request: SimulatedRequest) -> None:
        prefix, prompt = self.context.recipe.static(request), request.prompt
        if prefix and prefix.hash not in self._used_hashes:
            self._used_hashes.add(prefix.hash)
            self.uses.append(
                SentPrefix(prefix, self.source, request.number, prompt.policy.provider, prompt.wire_format)
            )
            for finding, _ in find_variants(self.uses[-1:], self.context.appears_in_source, self._prefix_index):
                self._report(finding, request)

    def _accept_declared_summary(self, request: SimulatedRequest, declarations: Iterable[DeclaredInvalidation]) -> None:
        """A summary in place of the whole history looks like a new conversation. Its declaration counts as used."""
        if (request.prompt.model, request.static.key) in self._opened_prefixes:
            for declaration in declarations:
                if "messages-changed" in declaration.rules:
                    self.excused.setdefault(declaration, set())
        elif request.static.key:
            self._opened_prefixes.add((request.prompt.model, request.static.key))

    def _excuse(self, rule: str, request: SimulatedRequest, declarations: Iterable[DeclaredInvalidation]) -> bool:
        """Count a break against the first declaration that covers it, and return whether there is one."""
        for declaration in declarations:
            numbers = self.excused.get(declaration, set())
            is_used_up = declaration.times is not None and len(numbers - {request.number}) >= declaration.times
            if rule in declaration.rules and not is_used_up:
                self.excused[declaration] = numbers | {request.number}
                return True
        return False

    def _report(self, finding: Finding, request: SimulatedRequest | None) -> None:
        if first := self._counter.count(finding, request):
            self._new_findings.append(self._add_advice(first, request))

    def _add_advice(self, finding: Finding, request: SimulatedRequest | None) -> Finding:
        if request is None:
            return finding
        if finding.estimated_tokens_lost and finding.model == request.shared_prompt.model:
            finding = replace(finding, price_query=request.query_price((request.observed or request.predicted).total))
        advice = RULES[finding.rule].advice
        return replace(finding, fix=advice(request, self._rule_context)) if advice else finding


def _rule_of(finding: Finding) -> str:
    return finding.rule
