"""Runs the cache model and the rules over the requests of one test, trace or log, one at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from math import inf

from prefix_snapshot._analysis.config import Config, compiled
from prefix_snapshot._analysis.tally import Tally
from prefix_snapshot._cache.simulation import Simulation
from prefix_snapshot._cache.step import Step
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._prefix.recipe import Recipe
from prefix_snapshot._prefix.static import Boundaries, static_of
from prefix_snapshot._providers import Reader, UnreadableRequest
from prefix_snapshot._providers.models import AS_OF
from prefix_snapshot._providers.reply import Reply
from prefix_snapshot._report.model import BreakpointMark, RequestRow
from prefix_snapshot._rules.across_prefixes import variants
from prefix_snapshot._rules.breaks import breaks
from prefix_snapshot._rules.catalog import BREAK_RULES, RULES, checks_on, finding
from prefix_snapshot._rules.context import Context
from prefix_snapshot._rules.rule import Occasion, Rule
from prefix_snapshot._rules.variants import Prefixes, Use
from prefix_snapshot._text.credentials import without_url_secrets

_GOOD_DEAL = 1024


class Criteria:
    """What the engines of one run share: the configuration, and what it has already been applied to."""

    def __init__(
        self,
        config: Config | None = None,
        project_holds: Callable[[str], bool] = lambda text: False,
    ) -> None:
        self.config = config = config or Config()
        self.boundaries = Boundaries(None if config.boundary is None else compiled(config.boundary))
        self.recipe = Recipe(compiled(config.mask))
        self.reader = Reader()
        self.project_holds = project_holds
        """Whether a text is written out in one of the project's files."""


@dataclass(eq=False)
class Excuse:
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
        criteria: Criteria | None = None,
        *,
        folding: bool = False,
        horizon: float = inf,
        lifetime: float | None = None,
    ) -> None:
        self.source = source
        self.criteria = criteria = criteria or Criteria()
        self.steps: list[Step] = []
        self.uses: list[Use] = []
        """The first use of each static prefix that starts a conversation or an agent's part in one."""
        self.excused: dict[Excuse, set[int]] = {}
        """The requests that each one excused."""
        self._folding = folding
        self._simulation = Simulation(criteria.reader, horizon, lifetime)
        budget = criteria.config.dynamic_budget
        self._context = Context(criteria.boundaries, criteria.recipe, budget, criteria.project_holds, self.steps)
        self._with_head_findings: set[Step] = set()
        self._opened: set[tuple[str, bytes]] = set()
        self._used: set[str] = set()
        self._prefixes = Prefixes()
        self._tally = Tally(source)
        self._new: list[Finding] = []

    def simulate(
        self, exchange: Exchange, name: str | None = None, is_repeat: Callable[[Reply], bool] | None = None
    ) -> list[Step]:
        """The cache model alone: no rule runs, and no step is kept. Raises `UnreadableRequest`."""
        steps = self._simulation.add(exchange, name, is_repeat)
        for step in steps:
            inherited = step.parent.static if step.parent else None
            static = static_of(step, self.criteria.boundaries, inherited)
            step.static = inherited if inherited and inherited == static else static
        return steps

    def add(self, exchange: Exchange, name: str | None = None, excuses: Iterable[Excuse] = ()) -> list[Finding]:
        """Returns the new findings. `name` puts the request into a conversation by hand."""
        self._new = []
        try:
            steps = self.simulate(exchange, name)
        except UnreadableRequest as problem:
            self._keep(
                finding(
                    "unreadable-request", f"a request to {without_url_secrets(exchange.url) or 'an LLM'}: {problem}"
                ),
                None,
            )
            return self._new
        for step in steps:
            self.steps.append(step)
            if exchange.is_sent:
                self._check(step, excuses)
            else:
                self._run("head", step)
            if self._folding and step.parent:
                step.parent.fold_into(step)
        return self._new

    @property
    def findings(self) -> list[Finding]:
        """All so far, with their counts."""
        tally = Tally(self.source, self._tally)
        for _, check in checks_on("end"):
            for step, found in check(self.steps, self._context):
                tally.count(found, step)
        findings = []
        for found, step, repeats in tally.counted():
            if repeats:
                found = replace(found, occurrences=1 + repeats, recurring=found.recurring or found.rule in BREAK_RULES)
            findings.append(self._advised(found, step))
        return sorted(findings, key=lambda found: found.request or 0)

    @property
    def notes(self) -> set[str]:
        models = {(prompt.model, prompt.policy.assumed) for prompt in (step.prompt_or_longer for step in self.steps)}
        return {
            f"{model or 'A model without a name'} is not in the cache data of {AS_OF}, and got the rules of {assumed}"
            for model, assumed in models
            if assumed
        }

    def rows(self, *, with_breakpoints: bool = True) -> list[RequestRow]:
        rows = []
        for step in self.steps:
            prompt = step.prompt_or_longer
            points = step.breakpoints if with_breakpoints else ()
            marks = tuple([BreakpointMark(prompt.path(end - 1), prompt.tokens(end), ttl) for end, ttl, _ in points])
            place = self.source, step.number, step.conversation
            usage = step.predicted, step.reply.usage
            rows.append(RequestRow(*place, prompt.policy.provider, prompt.model, *usage, marks))
        return rows

    def _check(self, step: Step, excuses: Iterable[Excuse]) -> None:
        parent, prompt = step.parent, step.prompt
        for rule, message, path, severity in prompt.policy.rejections(prompt):
            self._keep(finding(rule, message, path=path, severity=severity), step)
        same_static = parent is not None and parent.static is step.static
        is_volatile = False
        is_known = same_static and step.extends and not prompt.instructions and parent not in self._with_head_findings
        if not is_known and (findings := self._run("head", step)):
            self._with_head_findings.add(step)
            is_volatile = any(found.rule == "volatile-prefix" and found.severity == "error" for found in findings)
        if step.predicted.uncached >= _GOOD_DEAL or not step.breakpoints:
            self._run("uncached", step)
        if step.reply.usage and not step.reply.usage.read:
            self._run("unread", step)
        broken = breaks(step, self._is_reported)
        for found in broken:
            if not self._excuse(found.rule, step, excuses):
                self._keep(found, step)
        if step.miss and not broken:
            self._run("miss", step)
        if parent is None:
            self._run("opener", step)
            self._excuse_a_fresh_start(step, excuses)
        if (
            step.static.key
            and not is_volatile
            and not (same_static or (parent and parent.static.key == step.static.key))
        ):
            explained = any(found.rule in ("tools-changed", "system-changed") for found in broken)
            if not explained:
                self._compare_prefix(step)

    def _is_reported(self, rule: Rule) -> bool:
        return self._tally.has(rule, self.steps[-1].conversation)

    def _run(self, occasion: Occasion, step: Step) -> list[Finding]:
        context = self._context
        findings = [
            found for _, check in checks_on(occasion, step.prompt.approximate) for found in check(step, context)
        ]
        for found in findings:
            self._keep(found, step)
        return findings

    def _compare_prefix(self, step: Step) -> None:
        prefix = self.criteria.recipe.static(step)
        if prefix and prefix.hash not in self._used:
            self._used.add(prefix.hash)
            self.uses.append(
                Use(prefix, self.source, step.number, step.prompt.policy.provider, step.prompt.wire_format)
            )
            for found, _ in variants(self.uses[-1:], self.criteria.project_holds, self._prefixes):
                self._keep(found, step)

    def _excuse_a_fresh_start(self, step: Step, excuses: Iterable[Excuse]) -> None:
        """A summary in place of the whole history looks like a new conversation. Declaring it is still right."""
        if (step.prompt.model, step.static.key) in self._opened:
            for excuse in excuses:
                if "messages-changed" in excuse.rules:
                    self.excused.setdefault(excuse, set())
        elif step.static.key:
            self._opened.add((step.prompt.model, step.static.key))

    def _excuse(self, rule: str, step: Step, excuses: Iterable[Excuse]) -> bool:
        for excuse in excuses:
            requests = self.excused.get(excuse, set())
            spent = excuse.times is not None and len(requests - {step.number}) >= excuse.times
            if rule in excuse.rules and not spent:
                self.excused[excuse] = requests | {step.number}
                return True
        return False

    def _keep(self, found: Finding, step: Step | None) -> None:
        if first := self._tally.count(found, step):
            self._new.append(self._advised(first, step))

    def _advised(self, found: Finding, step: Step | None) -> Finding:
        advice = RULES[found.rule].advice
        return replace(found, fix=advice(step, self._context)) if advice else found
