"""Runs the rules over the requests of one test or one trace."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from prefix_snapshot._analysis.config import Config, compiled
from prefix_snapshot._cache.conversations import Linker
from prefix_snapshot._cache.simulation import Simulation
from prefix_snapshot._cache.step import Static, Step
from prefix_snapshot._core.exchange import Exchange
from prefix_snapshot._core.finding import Finding
from prefix_snapshot._core.store_format import STORE_FORMAT
from prefix_snapshot._prefix.lead_in import opening_end
from prefix_snapshot._prefix.recipe import Prefix, Recipe, text_digest
from prefix_snapshot._prefix.static import Boundaries, static_of
from prefix_snapshot._providers import UnreadableRequest
from prefix_snapshot._providers.models import AS_OF
from prefix_snapshot._report.model import BreakpointMark, RequestRow
from prefix_snapshot._rules import placement
from prefix_snapshot._rules.breaks import breaks
from prefix_snapshot._rules.catalog import BREAK_RULES, RULES, finding
from prefix_snapshot._rules.clock import live_value
from prefix_snapshot._rules.loss import loss_from
from prefix_snapshot._rules.validity import rejections
from prefix_snapshot._rules.variants import Use, variants
from prefix_snapshot._text.difference import LIVE_CAUSES, describe_value


class Criteria:
    """What the engines of one run share: the configuration, and what it has already been applied to."""

    def __init__(
        self,
        config: Config | None = None,
        project_holds: Callable[[str], bool] = lambda text: False,
        store_format: int = STORE_FORMAT,
    ) -> None:
        self.config = config = config or Config()
        self.boundaries = Boundaries(None if config.boundary is None else compiled(config.boundary))
        self.recipe = Recipe(compiled(config.mask), store_format)
        self.store_format = store_format
        self.project_holds = project_holds
        """Whether a text is written out in one of the project's files."""


@dataclass(eq=False)
class Excuse:
    """A break that a test declares as deliberate."""

    reason: str
    rules: frozenset[str] = BREAK_RULES
    times: int | None = None


class Engine:
    """Add the exchanges in order, then read the results."""

    def __init__(self, source: str = "", criteria: Criteria | None = None) -> None:
        self.source = source
        self.criteria = criteria or Criteria()
        self.excused: dict[Excuse, set[int]] = {}
        """The requests that each one excused."""
        self._simulation = Simulation()
        self.steps = self._simulation.steps
        self._linkers: defaultdict[str, Linker] = defaultdict(Linker)
        self._named: dict[str, Step] = {}
        self._longest: dict[int, Step] = {}
        self._openers: dict[tuple[str, bytes], Step] = {}
        self._first_uses: dict[str, tuple[Prefix, Step]] = {}
        self._found: dict[tuple[object, ...], Finding] = {}

    def add(self, exchange: Exchange, name: str | None = None, excuses: Iterable[Excuse] = ()) -> None:
        """`name` puts the request into a conversation by hand."""
        try:
            steps = self._simulation.add(exchange)
        except UnreadableRequest as problem:
            self._keep(finding("unreadable-request", f"a request to {exchange.url or 'an LLM'}: {problem}"), None)
            return
        for step in steps:
            if name is None:
                self._linkers[exchange.test].link(step)
            else:
                step.parent, self._named[name] = self._named.get(name), step
            self._check(step, excuses)

    @property
    def uses(self) -> list[Use]:
        """The first use of each static prefix that starts a conversation or an agent's part in one."""
        return [
            Use(prefix, self.source, step.number, step.prompt.limits.provider, step.prompt.wire_format)
            for prefix, step in self._first_uses.values()
        ]

    @property
    def notes(self) -> set[str]:
        return {
            f"{model or 'A model without a name'} is not in the cache data of {AS_OF}, and got the rules of {assumed}"
            for model, assumed in {(step.prompt.model, step.prompt.limits.assumed) for step in self.steps}
            if assumed
        }

    def rows(self, *, with_breakpoints: bool = True) -> list[RequestRow]:
        rows = []
        for step in self.steps:
            prompt = step.prompt
            points = step.breakpoints if with_breakpoints else ()
            marks = [BreakpointMark(prompt.path(end - 1), prompt.tokens(end), ttl) for end, ttl, _ in points]
            place = self.source, step.number, step.conversation
            usage = step.predicted, step.reply.usage
            rows.append(RequestRow(*place, prompt.limits.provider, prompt.model, *usage, tuple(marks)))
        return rows

    @cached_property
    def findings(self) -> list[Finding]:
        for step in self._longest.values():
            for found in placement.below_minimum(step):
                self._keep(found, step, step.static.key)
        if len(self._first_uses) > 1:
            for found, _ in variants(self.uses, self.criteria.project_holds):
                self._keep(found, self.steps[(found.request or 1) - 1], found.path)
        return sorted(self._found.values(), key=lambda found: found.request or 0)

    def _check(self, step: Step, excuses: Iterable[Excuse]) -> None:
        parent, criteria = step.parent, self.criteria
        static = step.static = static_of(step, criteria.boundaries, parent.static if parent else None)
        conversation = step.conversation = parent.conversation if parent else len(self._longest) + 1
        longest = self._longest.setdefault(conversation, step)
        if step.prompt.tokens(step.cached_end) > longest.prompt.tokens(longest.cached_end):
            self._longest[conversation] = step
        for found in (
            *rejections(step.prompt),
            *placement.boundary_not_split(step, criteria.boundaries),
            *placement.dynamic_too_large(step, static, criteria.config.dynamic_budget),
            *placement.no_breakpoint(step),
            *placement.uncached_instructions(step, criteria.config.dynamic_budget),
        ):
            self._keep(found, step, found.message if found.rule == "invalid-breakpoint" else step.prompt.model)
        if parent is None:
            # A summary in place of the whole history looks like a new conversation. Declaring it is still right.
            if (step.prompt.model, static.key) in self._openers:
                for excuse in excuses:
                    if "messages-changed" in excuse.rules:
                        self.excused.setdefault(excuse, set())
            self._check_opener(step, static)
            return

        def is_reported(rule: str) -> bool:
            return (rule, RULES[rule].severity, conversation, None) in self._found

        found_breaks = breaks(parent, step, parent.static, static, is_reported)
        for found in found_breaks:
            if not self._excuse(found.rule, step, excuses):
                self._keep(found, step, conversation, found.path if found.rule == "settings-changed" else None)
        if static.key != parent.static.key:
            explained = any(found.rule in ("tools-changed", "system-changed") for found in found_breaks)
            self._check_static(step, compare_with_others=not explained)

    def _check_opener(self, step: Step, static: Static) -> None:
        self._check_static(step, compare_with_others=True)
        if not static.key:
            return
        if earlier := self._openers.get((step.prompt.model, static.key)):
            for found in placement.unread_breakpoint(earlier, step):
                self._keep(found, step, static.key)
        self._openers[step.prompt.model, static.key] = step
        start = step.prompt.messages_start
        if step.sent_at is not None and (blocks := step.prompt.blocks[start : opening_end(step)]):
            for found in self._live_values(self.criteria.recipe.lead_in(step.prompt, blocks), step, start):
                self._keep(replace(found, severity="warning"), step, found.path)

    def _check_static(self, step: Step, *, compare_with_others: bool) -> None:
        if (
            not (compare_with_others or step.sent_at is not None)
            or (prefix := self.criteria.recipe.static(step)) is None
        ):
            return
        live = [*self._live_values(prefix, step, 0)]
        for found in live:
            self._keep(found, step, found.path)
        if compare_with_others and not live:
            self._first_uses.setdefault(prefix.hash, (prefix, step))

    def _live_values(self, prefix: Prefix, step: Step, start: int) -> Iterator[Finding]:
        if step.sent_at is None or not (live := live_value(prefix.entries, step.sent_at, self.criteria.project_holds)):
            return
        what = "the current date or time" if live.cause == "clock" else "a temporary path"
        yield finding(
            "volatile-prefix",
            f"the {'static prefix' if prefix.kind == 'static' else 'lead-in'} holds {what}",
            path=live.entry.path,
            cause=live.cause,
            recurring=True,
            **describe_value(live.entry.text or "", live.start, live.end),
            **loss_from(step, start + prefix.entries.index(live.entry)),
        )

    def _excuse(self, rule: str, step: Step, excuses: Iterable[Excuse]) -> bool:
        for excuse in excuses:
            requests = self.excused.get(excuse, set())
            spent = excuse.times is not None and len(requests - {step.number}) >= excuse.times
            if rule in excuse.rules and not spent:
                self.excused[excuse] = requests | {step.number}
                return True
        return False

    def _keep(self, found: Finding, step: Step | None, *subject: object) -> None:
        """One cause is one finding, however many requests show it."""
        key = found.rule, found.severity, *subject
        if first := self._found.get(key):
            recurring = first.recurring or found.rule in BREAK_RULES
            self._found[key] = replace(first, occurrences=first.occurrences + 1, recurring=recurring)
        else:
            request = step.number if step else None
            self._found[key] = replace(found, source=self.source, request=request, group=group_of(found))


def group_of(found: Finding) -> str:
    """Equal for the findings of different tests that one edit would fix."""
    alike = found.cause in LIVE_CAUSES or found.rule == "prefix-fragmented"
    where = (found.path, found.line) if found.excerpt else found.message if found.severity == "error" else None
    return text_digest(repr((found.model, found.cause, where, None if alike else found.excerpt)))
